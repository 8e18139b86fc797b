//! Every row of the operation table, held against the validator.

use std::collections::{BTreeMap, BTreeSet};

use shirr::ir::Scalar;
use shirr_lower::dxil::{self, Call, DxOp, Program, ShaderModel, Stage, Stages};
use shirr_outside::{Checked, dxc};

use crate::{same, shaders};

/// Each shader at its lowest model, at the latest, and as a library.
fn programs() -> Checked<Vec<Program>> {
    let mut programs = Vec::new();
    for shader in shaders::all()?.iter().filter(|shader| shader.directives("error:").next().is_none()) {
        let mut module = shirr_front::read_spirv(&shader.spirv()?).map_err(|error| error.to_string())?;
        shirr_rewrite::passes::specialize(&mut module, &[], true).map_err(|error| error.to_string())?;
        for (shader_model, library) in [(None, false), (Some(ShaderModel::LATEST), false), (None, true)] {
            let options = dxil::Options { shader_model, library, ..Default::default() };
            programs.push(
                dxil::lower(module.clone(), &Default::default(), &options, &mut ())
                    .map_err(|error| error.to_string())?,
            );
        }
    }
    Ok(programs)
}

fn calls(program: &Program) -> impl Iterator<Item = Call> {
    let function = &program.functions[0];
    function.blocks.iter().flat_map(|block| &block.code).filter_map(|&value| Call::of(&function.body[value]))
}

/// The validator checks a call's opcode, name, overload and parameters, so each row and overload must be in some shader.
pub fn rows_are_used() -> Checked {
    let mut used = std::collections::HashSet::new();
    for program in programs()? {
        shirr_outside::dxil::validate(&shirr_emit::dxil::emit(&program))?;
        used.extend(calls(&program));
    }
    let overloads = |op: DxOp| {
        op.info().overloads.iter().copied().map(Some).chain(op.info().overloads.is_empty().then_some(None::<Scalar>))
    };
    let rows = DxOp::ALL.iter().flat_map(|&op| overloads(op).map(move |overload| Call { op, overload }));
    same("calls that no shader makes", rows.filter(|call| !used.contains(call)).collect(), Vec::new())
}

/// With another stage or an earlier model in the metadata, the validator names just the operations that the table forbids.
pub fn stages_and_models() -> Checked {
    let mut problems = BTreeSet::new();
    for program in programs()?.into_iter().filter(|program| !program.metadata.library) {
        let names = names(&dxc::disassemble(&shirr_emit::dxil::emit(&program))?);
        let (own, highest) = (program.metadata.entries[0].stage, program.metadata.shader_model);
        let models = (0..=highest.minor()).filter_map(ShaderModel::new).map(|model| (own, model));
        for (stage, model) in models.chain([Stage::Vertex, Stage::Pixel, Stage::Compute].map(|stage| (stage, highest)))
        {
            let is_forbidden = |call: &Call| call.op.info().model(stage, None).is_none_or(|since| since > model);
            // The validator refuses these by their signatures and their groups of threads, without naming them.
            let is_named = |call: &Call| match call.op.info().stages {
                Stages::Derivatives => stage != Stage::Compute,
                _ => !matches!(call.op, DxOp::LoadInput | DxOp::StoreOutput),
            };
            let forbidden: BTreeSet<&str> = calls(&program)
                .filter(is_forbidden)
                .filter(is_named)
                .map(|call| &*names[&call.op.info().opcode])
                .collect();
            let said = dxc::validate(&shirr_emit::dxil::emit(&relabel(program.clone(), stage, model)))
                .err()
                .unwrap_or_default();
            let named = said.split("Opcode ").filter_map(|rest| rest.split_once(" not valid in shader model"));
            let named = named.map(|(name, _)| name).filter(|name| !name.contains(' ')).collect();
            problems.extend(same(&format!("what a {stage} shader at {model} lacks"), named, forbidden).err());
        }
    }
    same("disagreements", problems, BTreeSet::new())
}

/// The name that a listing gives each opcode.
fn names(listing: &str) -> BTreeMap<u32, String> {
    let name = |line: &str| {
        let opcode = line.split_once("(i32 ")?.1.split([',', ')']).next()?.parse().ok()?;
        Some((opcode, line.split_once("  ; ")?.1.split('(').next()?.into()))
    };
    listing.lines().filter_map(name).collect()
}

fn relabel(mut program: Program, stage: Stage, model: ShaderModel) -> Program {
    let metadata = &mut program.metadata;
    (metadata.shader_model, metadata.dxil_version.1) = (model, model.minor());
    let entry = &mut metadata.entries[0];
    (entry.stage, entry.threads) = (stage, entry.threads.or(Some([4, 1, 1])).filter(|_| stage == Stage::Compute));
    program
}
