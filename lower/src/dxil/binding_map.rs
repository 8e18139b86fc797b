//! Which register each resource takes, as an API and as a file.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use shirr_ir::{Error, Place, Result, bail, error};

use super::{Source, WgpuBinding, WgpuEntry, WgpuLayout};

/// The space of the two constant buffers that have no binding.
const SYSTEM_SPACE: u32 = 1000;

/// A register class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    /// `t`: read-only.
    Srv,
    /// `u`: writable.
    Uav,
    /// `b`: a constant buffer.
    Cbv,
    /// `s`.
    Sampler,
}

impl Class {
    /// Every class, in the order of DXIL's numbers.
    pub const ALL: [Self; 4] = [Self::Srv, Self::Uav, Self::Cbv, Self::Sampler];

    /// The letter that its registers are written with.
    pub fn letter(self) -> char {
        ['t', 'u', 'b', 's'][self as usize]
    }
}

/// A register. It prints as in HLSL, and parses from `t3` or `t3,space1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub struct Register {
    pub class: Class,
    pub space: u32,
    pub index: u32,
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{},space{}", self.class.letter(), self.index, self.space)
    }
}

impl FromStr for Register {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (register, space) = text.split_once(",space").unwrap_or((text, "0"));
        let parse = |class: Class| {
            Some(Self {
                class,
                index: register.strip_prefix(class.letter())?.parse().ok()?,
                space: space.parse().ok()?,
            })
        };
        let register = Class::ALL.into_iter().find_map(parse);
        register.ok_or_else(|| error!(Options, "`{text}` is no register: write, for instance, `t3` or `u0,space1`"))
    }
}

/// Where one resource goes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// The first register of the buffer or texture. A buffer or image is read and written as that class says.
    pub resource: Option<Register>,
    /// The first register of the sampler.
    pub sampler: Option<Register>,
    /// The length of an array that the shader leaves open.
    pub count: Option<u32>,
    /// Reach the sampler through [`Source::SamplerHeap`], by this element of [`Source::SamplerIndices`].
    pub sampler_index: Option<u32>,
    /// Add this `u32` of [`Source::DynamicOffsets`] to every address in the buffer.
    pub dynamic_offset: Option<u32>,
}

/// Overrides where resources go. What it leaves out takes the register of its binding in the space of its set.
///
/// It parses from a file with one line for each resource:
///
/// ```
/// let map: shirr_lower::dxil::BindingMap = "
///     0.1 t3,space2 s0    # set 0, binding 1: a combined image-sampler
///     1.0 u0 count=16
///     push_constants b7
///     vertex_inputs ATTRIBUTE
/// ".parse()?;
/// assert_eq!(map.placements.len(), 3);
/// # Ok::<(), shirr_ir::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BindingMap {
    /// The overrides.
    pub placements: BTreeMap<Source, Placement>,
    /// The semantic of vertex inputs, in place of `TEXCOORD`.
    pub vertex_inputs: Option<String>,
    /// Refuse a resource that has no placement.
    pub complete: bool,
}

impl BindingMap {
    /// Sends a resource, or the sampler that goes with it, to a register.
    pub fn bind(&mut self, source: Source, register: Register) -> &mut Placement {
        let placement = self.placements.entry(source).or_default();
        *if register.class == Class::Sampler { &mut placement.sampler } else { &mut placement.resource } =
            Some(register);
        placement
    }

    /// The register of a resource that would take `class` if nothing were said.
    pub(super) fn register(&self, source: Source, class: Class) -> Result<Register> {
        let placement = self.placements.get(&source);
        let placed = placement.and_then(|found| if class == Class::Sampler { found.sampler } else { found.resource });
        Ok(match (placed, source) {
            (Some(register), _) => register,
            (None, Source::Binding { set, binding }) if !self.complete => {
                Register { class, space: set, index: binding }
            }
            (None, Source::PushConstants) if !self.complete => Register { class, space: SYSTEM_SPACE, index: 0 },
            (None, Source::SystemValues) if !self.complete => Register { class, space: SYSTEM_SPACE, index: 1 },
            (None, _) => bail!(Options, "the binding map has no `{}` register for {source}", class.letter()),
        })
    }

    fn read_line(&mut self, first: &str, rest: &[&str]) -> Result<()> {
        let source = match (first, rest) {
            ("complete", []) => {
                self.complete = true;
                return Ok(());
            }
            ("vertex_inputs", [semantic]) => {
                self.vertex_inputs = Some(semantic.to_ascii_uppercase());
                return Ok(());
            }
            (_, []) => bail!(Options, "`{first}` needs a register after it"),
            ("push_constants", _) => Source::PushConstants,
            ("system_values", _) => Source::SystemValues,
            _ => set_and_binding(first).map(|(set, binding)| Source::Binding { set, binding })?,
        };
        if self.placements.insert(source, Placement::default()).is_some() {
            bail!(Options, "a second line for {source}");
        }
        for word in rest {
            match count(word)? {
                Some(count) => self.placements.entry(source).or_default().count = Some(count),
                None => _ = self.bind(source, word.parse()?),
            }
        }
        Ok(())
    }
}

fn set_and_binding(word: &str) -> Result<(u32, u32)> {
    let numbers = word.split_once('.').and_then(|(set, binding)| set.parse().ok().zip(binding.parse().ok()));
    numbers.ok_or_else(|| error!(Options, "`{word}` is neither SET.BINDING nor a keyword of binding maps"))
}

/// The number in `count=N`, if that is what `word` starts like.
fn count(word: &str) -> Result<Option<u32>> {
    let parse = |number: &str| number.parse().ok().filter(|&count| count > 0);
    let bad = || error!(Options, "`{word}` needs a whole number above zero");
    word.strip_prefix("count=").map(|number| parse(number).ok_or_else(bad)).transpose()
}

fn read_wgpu_line(layout: &mut WgpuLayout, first: &str, rest: &[&str]) -> Result<()> {
    if first == "immediates" && rest.is_empty() {
        layout.immediates = true;
        return Ok(());
    }
    let (group, binding) = set_and_binding(first)?;
    let Some(&(_, kind)) = WgpuBinding::NAMES.iter().find(|(name, _)| Some(name) == rest.first()) else {
        bail!(Options, "`{first}` needs one of: {}", WgpuBinding::NAMES.map(|(name, _)| name).join(", "));
    };
    let mut entry = WgpuEntry { group, binding, kind, count: None, dynamic_offset: false };
    for &word in &rest[1..] {
        match count(word)? {
            Some(count) => entry.count = Some(count),
            None if word == "dynamic" => entry.dynamic_offset = true,
            None => bail!(Options, "`{word}` is neither `dynamic` nor `count=N`"),
        }
    }
    layout.entries.push(entry);
    Ok(())
}

impl FromStr for BindingMap {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (mut map, mut wgpu) = (Self::default(), None);
        for (text, line) in text.trim_start_matches('\u{feff}').to_ascii_lowercase().lines().zip(1..) {
            let words: Vec<&str> = text.split('#').next().unwrap_or("").split_whitespace().collect();
            match (&words[..], &mut wgpu) {
                ([], _) => Ok(()),
                (["wgpu"], None) if map == Self::default() => Ok(_ = wgpu.insert(WgpuLayout::default())),
                ([first, rest @ ..], Some(layout)) => read_wgpu_line(layout, first, rest),
                ([first, rest @ ..], None) => map.read_line(first, rest),
            }
            .map_err(|error| error.at(Place::Source { file: String::new(), line, column: 0 }))?;
        }
        Ok(wgpu.map_or(map, |layout| Self::wgpu(&layout)))
    }
}
