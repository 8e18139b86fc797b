//! Dropping what does not change a shader's results.

use shirr_ir::spirv::Decoration;
use shirr_ir::{Const, Constant, Decorations, Line, Module, Op, Opaque, Origin, Result, SourceLine, Type};

/// Drops names, sources, line information and debug information.
pub fn strip_debug(module: &mut Module) -> Result<()> {
    drop_instructions(module, |set| set.is_none_or(|set| set.contains("DebugInfo")));
    module.globals.values_mut().for_each(|global| global.name = None);
    module.specs.values_mut().for_each(|spec| spec.name = None);
    for declared in module.types.structs.values_mut() {
        declared.name = None;
        declared.members.iter_mut().for_each(|member| member.name = None);
    }
    for function in module.functions.values_mut() {
        (function.name, function.definition) = (None, None);
        function.body.values().for_each(|value| *function.body.origin_mut(value) = Origin::default());
    }
    Ok(())
}

/// Drops the instructions of every `NonSemantic` set, and the decorations that HLSL compilers add for reflection.
pub fn strip_nonsemantic(module: &mut Module) -> Result<()> {
    const EXTENSIONS: [&str; 3] =
        ["SPV_KHR_non_semantic_info", "SPV_GOOGLE_hlsl_functionality1", "SPV_GOOGLE_user_type"];
    const DECORATIONS: [Decoration; 3] =
        [Decoration::UserSemantic, Decoration::UserTypeGOOGLE, Decoration::CounterBuffer];
    let is_nonsemantic = |set: Option<&str>| set.is_some_and(|set| set.starts_with("NonSemantic."));

    drop_instructions(module, is_nonsemantic);
    let kept = |module: &Module, id: Option<Const>| id.filter(|&id| !is_picked(module, id, is_nonsemantic));
    for index in 0..module.lines.len() as u32 {
        let id = Line::from_u32(index);
        let old = module.lines[id];
        let (debug_line, debug_scope) = (kept(module, old.debug_line), kept(module, old.debug_scope));
        module.lines.redefine(id, SourceLine { debug_line, debug_scope, ..old });
    }
    for function in module.live_functions() {
        module.functions[function].definition = kept(module, module.functions[function].definition);
    }

    module.header.extensions.retain(|name| !EXTENSIONS.contains(&&name[..]));
    let strip = |decorations: &mut Decorations| decorations.0.retain(|(kind, _)| !DECORATIONS.contains(kind));
    module.globals.values_mut().for_each(|global| strip(&mut global.decorations));
    for declared in module.types.structs.values_mut() {
        strip(&mut declared.decorations);
        declared.members.iter_mut().for_each(|member| strip(&mut member.decorations));
    }
    for function in module.functions.values_mut() {
        strip(&mut function.decorations);
        function.params.iter_mut().for_each(|(_, decorations)| strip(decorations));
    }
    Ok(())
}

/// Picks instructions by the name of their extended set. `None` stands for `OpSource` and its like.
type Filter = fn(Option<&str>) -> bool;

/// SPIR-V gives such instructions no value. One that claims a value leaves it undefined.
fn drop_instructions(module: &mut Module, picks: Filter) {
    module.notes = module.notes.iter().copied().filter(|&note| !is_picked(module, note, picks)).collect();
    for function in module.live_functions() {
        module.rebuild(function, |copier| {
            for (value, inst) in copier.old.values().zip(copier.old.insts()) {
                let opaque = matches!(inst.op, Op::Opaque | Op::Note).then(|| Opaque::from_u32(inst.imm));
                if !opaque.and_then(|id| copier.module.extended_set(id)).is_some_and(|set| picks(Some(set))) {
                    copier.copy(value);
                } else if inst.ty != Type::VOID {
                    let undefined = copier.undef(inst.ty);
                    copier.set(value, undefined);
                }
            }
        });
    }
}

fn is_picked(module: &Module, id: Const, picks: Filter) -> bool {
    matches!(module.constants[id], Constant::Opaque(opaque) if picks(module.extended_set(opaque)))
}
