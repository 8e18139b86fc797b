//! Turns shirr's own faults into errors that name the pass.

use std::panic::{AssertUnwindSafe, catch_unwind};

use shirr_ir::{Line, Module, Result, Watcher, error};

/// Stands between the passes and the caller's watcher.
struct Supervisor<'a> {
    watcher: &'a mut dyn Watcher,
    /// Whether to verify the module after each pass.
    checks: bool,
    /// The pass that started last.
    pass: &'static str,
}

/// Runs `work`, whose first step is `pass`. A panic, or with `checks` a malformed module, is an internal error.
pub(crate) fn supervise<T>(
    pass: &'static str,
    checks: bool,
    watcher: &mut dyn Watcher,
    work: impl FnOnce(&mut dyn Watcher) -> Result<T>,
) -> Result<T> {
    let mut supervisor = Supervisor { watcher, checks, pass };
    catch_unwind(AssertUnwindSafe(|| work(&mut supervisor))).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(error!(Internal, "pass `{}` panicked: {}", supervisor.pass, message.unwrap_or("no message")))
    })
}

impl Watcher for Supervisor<'_> {
    fn before(&mut self, pass: &'static str) {
        self.pass = pass;
        self.watcher.before(pass);
    }

    fn after(&mut self, pass: &'static str, module: &Module) -> Result<()> {
        // The caller looks first, so that a malformed module can be dumped.
        self.watcher.after(pass, module)?;
        if self.checks {
            shirr_ir::verify(module).map_err(|fault| error!(Internal, "pass `{pass}` broke the module: {fault}"))?;
        }
        Ok(())
    }

    fn skips(&self, name: &str) -> bool {
        self.watcher.skips(name)
    }

    fn watches_rules(&self) -> bool {
        self.watcher.watches_rules()
    }

    fn chose(&mut self, module: &Module, rule: &'static str, line: Option<Line>, saved: f32) {
        self.watcher.chose(module, rule, line, saved);
    }

    fn line_to_draw(&self) -> Option<u32> {
        self.watcher.line_to_draw()
    }

    fn drew(&mut self, graph: String) {
        self.watcher.drew(graph);
    }
}

#[cfg(test)]
mod tests {
    use shirr_ir::{Builder, ErrorKind, Function, Op, Type};

    use super::*;

    fn fault_of(pass: fn(&mut Module) -> Result<()>) -> String {
        let mut module = Module::default();
        let error = supervise("read", true, &mut (), |watcher| watcher.run("faulty", &mut module, pass)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Internal);
        error.to_string()
    }

    #[test]
    fn a_panic_names_its_pass() {
        assert_eq!(fault_of(|_| panic!("oh")), "internal error: pass `faulty` panicked: oh");
    }

    #[test]
    fn a_malformed_module_names_its_pass() {
        let message = fault_of(|module| {
            let function = module.functions.push(Function::new(None, &[], Type::VOID));
            let mut builder = Builder::new(module);
            builder.open(Op::Block, 0, &[]);
            builder.finish(function);
            Ok(())
        });
        assert!(message.starts_with("internal error: pass `faulty` broke the module: "), "{message}");
    }
}
