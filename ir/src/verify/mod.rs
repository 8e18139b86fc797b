//! Checks that a module is well formed. Every later pass indexes freely on its word.

mod body;
mod declarations;
mod images;
mod operands;

use crate::{Error, Func, Module, Op, Place, Result, SecondaryMap, Value, error};

pub(crate) use declarations::{built_in_variable, parts_fit};
pub(crate) use operands::matrix_result;

/// The deepest that arrays, structs and pointers may nest: SPIR-V's own limit for structs.
pub const MAX_TYPE_DEPTH: usize = 255;

/// Checks ids, types, constants, entry points, the nesting of regions, the visibility of values and the operands of
/// every instruction, and that no function calls itself. Integers are compared without their sign.
///
/// It takes time in proportion to the module's size, and never panics.
pub fn verify(module: &Module) -> Result<()> {
    find_fault(module).map_err(|Fault { error, site }| {
        let Some((id, value)) = site else { return error };
        let function = &module.functions[id];
        let line =
            function.body.origin(value).line.expand().filter(|line| (line.as_u32() as usize) < module.lines.len());
        error.at(module.place(line)).at(Place::Function(function_name(module, id)))
    })
}

/// An error, and the instruction that it is about.
pub(crate) struct Fault {
    pub error: Error,
    pub site: Option<(Func, Value)>,
}

/// What a check says when it fails.
type Check = Result<(), &'static str>;

#[inline]
fn require(condition: bool, complaint: &'static str) -> Check {
    if condition { Ok(()) } else { Err(complaint) }
}

fn function_name(module: &Module, id: Func) -> String {
    module.functions[id].name.map_or_else(|| id.to_string(), |name| module.texts[name].to_string())
}

pub(crate) fn find_fault(module: &Module) -> Result<(), Fault> {
    let checker = declarations::check(module).map_err(|error| Fault { error, site: None })?;
    let mut walker = body::Walker::new(checker);
    let mut calls = SecondaryMap::<Func, Vec<Value>>::new();
    for (id, function) in module.functions.iter().filter(|(_, function)| !function.body.is_empty()) {
        walker.check(function, &mut calls[id]).map_err(|(value, error)| Fault { error, site: Some((id, value)) })?;
    }
    check_recursion(module, &calls)
}

/// Searches the call graph depth first, with a stack of its own.
fn check_recursion(module: &Module, calls: &SecondaryMap<Func, Vec<Value>>) -> Result<(), Fault> {
    let (mut is_seen, mut is_done) = (SecondaryMap::<Func, bool>::new(), SecondaryMap::<Func, bool>::new());
    let mut path = Vec::new();
    for root in module.functions.keys() {
        if !std::mem::replace(&mut is_seen[root], true) {
            path.push((root, calls[root].iter()));
        }
        while let Some((caller, rest)) = path.last_mut() {
            let caller = *caller;
            let Some(&call) = rest.next() else {
                is_done[caller] = true;
                path.pop();
                continue;
            };
            let callee = Func::from_u32(module.functions[caller].body[call].imm);
            if !std::mem::replace(&mut is_seen[callee], true) {
                path.push((callee, calls[callee].iter()));
            } else if !is_done[callee] {
                let cycle = path.iter().map(|step| step.0).skip_while(|&id| id != callee).chain([callee]);
                let names: Vec<_> = cycle.map(|id| format!("`{}`", function_name(module, id))).collect();
                let error = error!(Invalid, "shaders may not recurse: {}", names.join(" calls "));
                return Err(Fault { error, site: Some((caller, call)) });
            }
        }
    }
    Ok(())
}

/// Checks instructions against a module whose types are known to be sound.
struct Checker<'m> {
    module: &'m Module,
    /// For each type, whether a value can have it: it is not `void` and holds no runtime array.
    is_sized: Vec<bool>,
}

/// An instruction or derived constant, with the types of its operands.
#[derive(Clone, Copy)]
struct Use<'a> {
    op: Op,
    ty: crate::Type,
    imm: u32,
    args: &'a [Value],
    types: &'a [crate::Type],
}

impl Checker<'_> {
    #[cold]
    fn describe(&self, inst: Use, complaint: &str) -> Error {
        let types: Vec<_> = inst.types.iter().take(8).map(|&ty| self.module.type_name(ty)).collect();
        let result = self.module.type_name(inst.ty);
        error!(Invalid, "{complaint}: `{}` of ({}) gives {result}", inst.op.name(), types.join(", "))
    }
}

#[cfg(test)]
mod tests;
