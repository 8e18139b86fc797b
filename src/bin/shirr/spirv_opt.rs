//! The flags of `spirv-opt`, so that a build only has to change the program's name.

use std::ffi::OsString;

use shirr::spirv::{self, UNIVERSAL_ID_BOUND};
use shirr::{ConstantValue, Options, Target};

use crate::arguments::{LEVELS, one_of};

#[derive(clap::Args, Default)]
#[group(id = "spirv-opt")]
#[command(next_help_heading = "As in spirv-opt")]
pub struct Arguments {
    /// Refuse SPIR-V that is newer than this environment takes, such as vulkan1.2
    #[arg(long, value_name = "ENV", value_parser = one_of(ENVIRONMENTS), hide_possible_values = true)]
    target_env: Option<u8>,
    /// Refuse SPIR-V with a larger id bound
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(i64::from(UNIVERSAL_ID_BOUND)..))]
    max_id_bound: Option<u32>,
    /// Drop names, sources and line information
    #[arg(long)]
    strip_debug: bool,
    /// Drop non-semantic instructions and HLSL's reflection decorations
    #[arg(long, alias = "strip-reflect")]
    strip_nonsemantic: bool,
    /// Keep resources that are not used
    #[arg(long)]
    preserve_bindings: bool,
    /// Keep all that an entry point lists as its interface
    #[arg(long)]
    preserve_interface: bool,
    /// Replace specialization constants by their defaults
    #[arg(long)]
    freeze_spec_const: bool,
    /// Change the defaults of specialization constants
    #[arg(long, value_name = "ID:VALUE ...", value_parser = defaults)]
    set_spec_const_default_value: Vec<Defaults>,
    /// Check the IR after every pass
    #[arg(long)]
    validate_after_all: bool,
}

type Defaults = Vec<(u32, ConstantValue)>;

/// Each environment, with the newest minor version of SPIR-V that it takes.
#[rustfmt::skip]
const ENVIRONMENTS: &[(&str, u8)] = &[
    ("vulkan1.0", 0), ("vulkan1.1", 3), ("vulkan1.1spv1.4", 4), ("vulkan1.2", 5), ("vulkan1.3", 6), ("vulkan1.4", 6),
    ("spv1.0", 0), ("spv1.1", 1), ("spv1.2", 2), ("spv1.3", 3), ("spv1.4", 4), ("spv1.5", 5), ("spv1.6", 6),
    ("opengl4.0", 0), ("opengl4.1", 0), ("opengl4.2", 0), ("opengl4.3", 0), ("opengl4.5", 0),
];

/// Flags that ask for nothing new: what shirr does anyway, and relaxations of checks that it does not make.
const COVERED: &str = "ccp cfg-cleanup combine-access-chains compact-ids convert-local-access-chains \
    copy-propagate-arrays eliminate-dead-branches eliminate-dead-code-aggressive eliminate-dead-const \
    eliminate-dead-functions eliminate-dead-inserts eliminate-dead-members eliminate-dead-variables \
    eliminate-insert-extract eliminate-local-multi-store eliminate-local-single-block eliminate-local-single-store \
    flatten-decorations fold-spec-const-op-composite if-conversion inline-entry-points-exhaustive \
    local-redundancy-elimination loop-invariant-code-motion loop-unroll merge-blocks merge-return private-to-local \
    reduce-load-size redundancy-elimination remove-duplicates scalar-replacement simplify-instructions ssa-rewrite \
    strength-reduction unify-const vector-dce wrap-opkill preserve-spec-constants \
    skip-validation relax-block-layout scalar-block-layout skip-block-layout workgroup-scalar-block-layout \
    relax-logical-pointer relax-struct-store before-hlsl-legalization";

/// Flags for work that shirr does not do.
const REFUSED: &str = "amd-ext-to-khr canonicalize-ids convert-relaxed-to-half convert-to-sampled-image \
    descriptor-array-scalar-replacement descriptor-composite-scalar-replacement descriptor-scalar-replacement \
    eliminate-dead-input-components fix-func-call-param graphics-robust-access legalize-hlsl legalize-multidim-array \
    loop-fission loop-fusion loop-peeling loop-peeling-threshold loop-unroll-partial loop-unswitch \
    modify-maximal-reconvergence print-all relax-float-ops remove-unused-interface-variables \
    replace-desc-array-access-using-var-index replace-invalid-opcode resolve-binding-conflicts \
    split-combined-image-sampler spread-volatile-semantics struct-packing switch-descriptorset time-report \
    trim-capabilities upgrade-memory-model workaround-1209";

/// Takes out the flags that shirr has no use for, and spells the rest as the parser wants them.
pub fn translate(words: Vec<OsString>) -> Result<Vec<OsString>, String> {
    let (mut kept, mut words) = (Vec::with_capacity(words.len()), words.into_iter().peekable());
    while let Some(word) = words.next() {
        let flag = word.to_str().and_then(|word| word.strip_prefix("--")?.split('=').next());
        let is_in = |list: &str| flag.is_some_and(|flag| list.split(' ').any(|name| name == flag));
        if is_in(REFUSED) {
            let word = word.display();
            return Err(format!("shirr does not do spirv-opt's `{word}`; run spirv-opt with that flag before shirr"));
        } else if word == "-O" && !words.peek().is_some_and(|next| LEVELS.iter().any(|level| next == level.0)) {
            kept.push("-O2".into());
        } else if !is_in(COVERED) {
            kept.push(word);
        }
        if kept.last().is_some_and(|word| word == "--") {
            break;
        }
    }
    kept.extend(words);
    Ok(kept)
}

impl Arguments {
    /// The options that these flags set.
    pub fn options(&self, target: Target) -> Options {
        Options {
            defaults: self.set_spec_const_default_value.concat(),
            freeze_constants: self.freeze_spec_const,
            preserve_bindings: self.preserve_bindings,
            preserve_interface: self.preserve_interface,
            strip_debug: self.strip_debug,
            strip_nonsemantic: self.strip_nonsemantic,
            check_passes: self.validate_after_all || cfg!(debug_assertions),
            ..Options::new(target)
        }
    }

    pub fn target(&self) -> Target {
        let max_version = self.target_env.map(|minor| (1, minor));
        Target::Spirv(spirv::Options { max_version, max_id_bound: self.max_id_bound.unwrap_or(UNIVERSAL_ID_BOUND) })
    }
}

fn defaults(text: &str) -> Result<Defaults, String> {
    let pair = |pair: &str| {
        let (id, value) = pair.split_once(':')?;
        id.parse().ok().zip(value.parse().ok())
    };
    text.split_whitespace().map(|text| pair(text).ok_or_else(|| format!("`{text}` is not ID:VALUE"))).collect()
}
