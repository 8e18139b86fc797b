//! The WGSL reader: naga parses and validates the text and writes SPIR-V, which the SPIR-V reader takes from there.
//!
//! WebGPU's safety becomes part of the program, so every target keeps it: indices are clamped, texel loads out of
//! bounds give zero, workgroup memory starts as zero, loops end, and division and shifts are defined for all operands.

mod errors;
mod lines;
mod nesting;
mod safety;

use naga::back::spv::{self, WriterFlags};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{ModuleInfo, ValidationFlags, Validator};
use naga::{ScalarKind, ShaderStage, Span, Statement};
use shirr_ir::{Interner, Module, Result, Scalar, SourceLine, bail, error};

pub use self::nesting::{MAX_FUNCTION_LENGTH, MAX_NESTING};

/// The size of the longest text that is read.
pub const MAX_SOURCE_BYTES: usize = 16 << 20;

/// A WGSL module that has been parsed and validated, and still has its overrides.
#[derive(Debug)]
pub struct Source {
    text: String,
    nesting: usize,
    overrides: Vec<Override>,
    contents: Contents,
}

#[derive(Debug)]
enum Contents {
    /// Without overrides there is only one module to make.
    Fixed(Box<Module>),
    Overridable(Box<(naga::Module, ModuleInfo)>),
}

/// An `override` declaration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Override {
    /// Its name.
    pub name: String,
    /// Its `@id`.
    pub id: Option<u32>,
    /// Its type.
    pub ty: Scalar,
}

impl Source {
    /// Parses and validates a module. An error shows the line that it is about.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        if text.len() > MAX_SOURCE_BYTES {
            bail!(Limit, "the source has {} bytes, and the limit is {MAX_SOURCE_BYTES}", text.len());
        }
        let nesting = nesting::measure(text)?;
        nesting::with_stack_for(nesting, || {
            let module = naga::front::wgsl::parse_str(text).map_err(|error| errors::from_parser(text, &error))?;
            let mut validator = Validator::new(ValidationFlags::all(), spv::supported_capabilities());
            let info = validator.validate(&module).map_err(|error| errors::from_validator(text, &error))?;
            if module.entry_points.is_empty() {
                bail!(Invalid, "there is no entry point: no function is marked @vertex, @fragment or @compute");
            }
            let overrides: Vec<_> = module.overrides.iter().filter_map(|(_, it)| describe(&module, it)).collect();
            let contents = if overrides.is_empty() {
                Contents::Fixed(Box::new(translate(text, module, &info)?))
            } else {
                Contents::Overridable(Box::new((module, info)))
            };
            Ok(Self { text: text.into(), nesting, overrides, contents })
        })
    }

    /// The overrides, in the order of declaration.
    pub fn overrides(&self) -> &[Override] {
        &self.overrides
    }

    /// The name of each entry point, with its stage.
    pub fn entry_points(&self) -> Vec<(&str, shirr_ir::spirv::ExecutionModel)> {
        match &self.contents {
            Contents::Fixed(module) => module.entry_points.iter().map(|it| (&it.name[..], it.stage)).collect(),
            Contents::Overridable(parsed) => {
                parsed.0.entry_points.iter().map(|it| (&it.name[..], model(it.stage))).collect()
            }
        }
    }

    /// The module for these values of overrides, each named by its name or its id. The others take their defaults.
    ///
    /// If `entry` names an entry point, overrides that only the others use need no value, and those may be left out.
    pub fn module(&self, values: &[(&str, f64)], entry: Option<&str>) -> Result<Module> {
        let values = values.iter().map(|&(key, value)| Ok((self.key_for_naga(key)?, value))).collect::<Result<_>>()?;
        let (module, info) = match &self.contents {
            Contents::Fixed(module) => return Ok(Module::clone(module)),
            Contents::Overridable(parsed) => (&parsed.0, &parsed.1),
        };
        let entry =
            module.entry_points.iter().find(|it| Some(&it.name[..]) == entry).map(|it| (it.stage, &it.name[..]));
        nesting::with_stack_for(self.nesting, || {
            let (module, info) = naga::back::pipeline_constants::process_overrides(module, info, entry, &values)
                .map_err(|error| errors::from_overrides(&self.text, &error))?;
            translate(&self.text, module.into_owned(), &info)
        })
    }

    /// naga knows an override that has an id only by that.
    fn key_for_naga(&self, key: &str) -> Result<String> {
        let id = key.parse().ok();
        match self.overrides.iter().find(|it| it.name == key || (id.is_some() && it.id == id)) {
            Some(found) => Ok(found.id.map_or_else(|| found.name.clone(), |id| id.to_string())),
            None if self.overrides.is_empty() => bail!(Options, "there is no override `{key}`: the module has none"),
            None => {
                let describe =
                    |it: &Override| it.id.map_or(format!("`{}`", it.name), |id| format!("`{}` ({id})", it.name));
                let known: Vec<_> = self.overrides.iter().map(describe).collect();
                bail!(Options, "there is no override `{key}`: the module has {}", known.join(", "))
            }
        }
    }
}

fn describe(module: &naga::Module, declared: &naga::Override) -> Option<Override> {
    let scalar = module.types[declared.ty].inner.scalar()?;
    let ty = match (scalar.kind, u32::from(scalar.width) * 8) {
        (ScalarKind::Bool, _) => Scalar::Bool,
        (ScalarKind::Float, bits) => Scalar::float(bits)?,
        (kind, bits) => Scalar::int(bits, kind == ScalarKind::Sint)?,
    };
    Some(Override { name: declared.name.clone()?, id: declared.id.map(u32::from), ty })
}

fn model(stage: ShaderStage) -> shirr_ir::spirv::ExecutionModel {
    use shirr_ir::spirv::ExecutionModel as Model;
    match stage {
        ShaderStage::Vertex => Model::Vertex,
        ShaderStage::Fragment => Model::Fragment,
        ShaderStage::Compute => Model::GLCompute,
        ShaderStage::Task => Model::TaskEXT,
        ShaderStage::Mesh => Model::MeshEXT,
        ShaderStage::RayGeneration => Model::RayGenerationKHR,
        ShaderStage::Miss => Model::MissKHR,
        ShaderStage::AnyHit => Model::AnyHitKHR,
        ShaderStage::ClosestHit => Model::ClosestHitKHR,
    }
}

/// Turns a module without overrides into the IR.
fn translate(text: &str, mut parsed: naga::Module, info: &ModuleInfo) -> Result<Module> {
    let blanks = " ".repeat(number_statements(text, &mut parsed));
    let is_classic = |stage| matches!(stage, ShaderStage::Vertex | ShaderStage::Fragment | ShaderStage::Compute);
    let needs_1_4 =
        parsed.special_types.ray_desc.is_some() || parsed.entry_points.iter().any(|it| !is_classic(it.stage));
    let options = spv::Options {
        lang_version: (1, if needs_1_4 { 4 } else { 3 }),
        flags: WriterFlags::DEBUG | WriterFlags::LABEL_VARYINGS | WriterFlags::CLAMP_FRAG_DEPTH,
        bounds_check_policies: BoundsCheckPolicies {
            index: BoundsCheckPolicy::Restrict,
            buffer: BoundsCheckPolicy::Restrict,
            image_load: BoundsCheckPolicy::Unchecked,
            binding_array: BoundsCheckPolicy::Restrict,
        },
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::Polyfill,
        force_loop_bounding: true,
        emit_int_div_checks: true,
        debug_info: Some(spv::DebugInfo { source_code: &blanks, file_name: "", language: spv::SourceLanguage::WGSL }),
        ..Default::default()
    };
    let words = spv::write_vec(&parsed, info, &options, None).map_err(|error| error!(Unsupported, "{error}"))?;
    // A word offset would mean nothing to the user, who has never seen these words.
    let mut module =
        crate::spirv::read_words(&words).map_err(|error| shirr_ir::Error::new(error.kind(), error.message()))?;
    let mut lines = Interner::default();
    for (_, position) in module.lines.iter() {
        lines.intern(SourceLine { line: position.column - 1, ..SourceLine::default() });
    }
    (module.lines, module.no_alias) = (lines, true);
    module.notes.clear();
    safety::add_checks(&mut module);
    Ok(module)
}

/// Replaces the span of each statement by its line number, and returns the largest.
///
/// naga finds each statement's line by counting from the start of the text, which is slow on a long one. Given this
/// many blanks as the text instead, it reports the number as a column. Zero is for statements of its own making.
fn number_statements(text: &str, module: &mut naga::Module) -> usize {
    let line_ends: Vec<usize> = lines::ends(text).collect();
    let functions = module.functions.iter_mut().map(|(_, function)| function);
    let entries = module.entry_points.iter_mut().map(|entry| &mut entry.function);
    let mut blocks: Vec<_> = functions.chain(entries).map(|function| &mut function.body).collect();
    while let Some(block) = blocks.pop() {
        for (statement, span) in block.span_iter_mut() {
            if let Some((range, span)) = span.and_then(|span| Some((span.to_range()?, span))) {
                let line = line_ends.partition_point(|&end| end < range.start) as u32 + 1;
                *span = Span::new(line, line);
            }
            match statement {
                Statement::Block(inner) => blocks.push(inner),
                Statement::If { accept, reject, .. } => blocks.extend([accept, reject]),
                Statement::Loop { body, continuing, .. } => blocks.extend([body, continuing]),
                Statement::Switch { cases, .. } => blocks.extend(cases.iter_mut().map(|case| &mut case.body)),
                _ => {}
            }
        }
    }
    line_ends.len() + 1
}
