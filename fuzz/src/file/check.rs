//! Holding the compiler against a test file, with nothing but the interpreter.

use shirr::ir::interpret::{Comparison, compare};
use shirr::{FloatMode, Level, Module, Options, Target, ir};

use super::{Section, TestFile};
use crate::{Checked, LEVELS, observe, read_printed};

impl TestFile {
    /// Checks the text or error of each section, and its behaviour at every level.
    pub fn check(&self) -> Checked {
        if self.runs.is_empty() && self.sections.iter().all(|section| !section.has_checks() && section.error.is_none())
        {
            return Err("the file expects nothing".into());
        }
        self.sections.iter().try_for_each(|section| {
            let outcome = self
                .module()
                .map_or_else(|error| section.check_error(&error), |module| self.check_section(&module, section));
            outcome.map_err(|why| format!("with options `{}`: {why}", section.title))
        })
    }

    fn check_section(&self, module: &Module, section: &Section) -> Checked {
        let is_text = matches!(section.options.target, Target::Ir | Target::Ptx(_));
        let observed =
            match observe(module, &section.options, section.after.as_deref().unwrap_or("optimize"), &section.skipped) {
                Ok(_) if section.error.is_some() => return Err("the file was not refused".into()),
                Ok(observed) => observed,
                Err(error) => return section.check_error(&error),
            };
        section.check_text(&match (&section.after, observed.ir) {
            (None, _) if is_text => String::from_utf8_lossy(observed.output.bytes()).into(),
            (None, _) if matches!(section.options.target, Target::Spirv(_)) => {
                shirr::disassemble(observed.output.bytes()).map_err(|error| error.to_string())?
            }
            (_, Some(module)) => ir::print(&module),
            (_, None) => return Err("that pass did not run".into()),
        })?;
        self.check_behaviour(module, section)
    }

    /// The optimized module at one level, which has been printed and read back on the way.
    fn optimized(module: &Module, section: &Section, level: Level) -> Checked<ir::Module> {
        let options = Options { target: Target::Ir, level, ..section.options.clone() };
        let observed =
            observe(module, &options, "", &section.skipped).map_err(|error| format!("at {level:?}: {error}"))?;
        read_printed(&String::from_utf8_lossy(observed.output.bytes()))
    }

    /// The unoptimized IR under a section's options, for [`TestFile::runs`].
    pub fn unoptimized(&self, section: &Section) -> Checked<ir::Module> {
        Self::optimized(&self.module().map_err(|error| error.to_string())?, section, Level::None)
    }

    fn check_behaviour(&self, module: &Module, section: &Section) -> Checked {
        let before = Self::optimized(module, section, Level::None)?;
        let runs = self.runs(&before, section)?;
        LEVELS.into_iter().try_for_each(|level| {
            let after = Self::optimized(module, section, level)?;
            let fail = |why: String| format!("at {level:?}: {why}\n{}", ir::print(&after));
            runs.iter().try_for_each(|run| run.interpret(&after)).map_err(fail)?;
            match (level == section.options.level)
                .then(|| compare(&before, &after, 0, section.options.float == FloatMode::Strict))
            {
                Some(Comparison::Differs(how)) => Err(fail(format!("on seeded inputs, {how}"))),
                _ => Ok(()),
            }
        })
    }
}
