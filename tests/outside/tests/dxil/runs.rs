//! The data-file tests, as DXIL.

use std::path::Path;

use shirr::ir::interpret::{self, Inputs, Slot};
use shirr::{ErrorKind, Level, Module, Options, Output, Target};
use shirr_fuzz::file::TestFile;
use shirr_outside::runs::Kernel;
use shirr_outside::{Checked, device, dxil};

/// A valid container, unless the module needs what DXIL lacks.
fn compile(module: &Module, options: &Options) -> Checked<Option<Output>> {
    let target = if matches!(options.target, Target::Dxil(_)) {
        options.target.clone()
    } else {
        Target::Dxil(Default::default())
    };
    match module.compile(&Options { target, ..options.clone() }) {
        Ok(output) => crate::check(&output).map(|()| Some(output)),
        Err(error) if error.kind() == ErrorKind::Internal => Err(error.to_string()),
        Err(_) => Ok(None),
    }
}

pub fn file(path: &Path) -> Checked {
    let file = TestFile::open(path)?;
    for section in file.sections.iter().filter(|section| section.error.is_none()) {
        let module = file.unoptimized(section)?;
        compile(&file.module().map_err(|error| error.to_string())?, &section.options)?;
        for run in file.runs(&module)? {
            let is_possible = run.inputs.subgroup_size == device::subgroup_size()?
                && (run.inputs.aliases.is_empty() || !section.options.no_alias);
            let Some(kernel) = Kernel::new(&module, &run)?.filter(|_| is_possible) else { continue };
            let defaults = kernel.inputs.specs.iter().map(|&(id, bits)| (id, bits.into())).collect();
            let options = Options {
                entry: Some(kernel.entry.clone()),
                stage: None,
                constants: Vec::new(),
                defaults,
                ..section.options.clone()
            };
            for level in [Level::None, Level::Speed] {
                let Some(output) = compile(&kernel.module, &Options { level, ..options.clone() })? else { continue };
                let outputs = dxil::dispatch(&dxil::translate(output.bytes())?, &kernel.inputs)?;
                kernel.judge(outputs).map_err(|why| format!("{:?} at {level:?}: {why}", run.start))?;
            }
        }
    }
    Ok(())
}

/// Programs of regions and exits take each invocation along the same path. `FLOW_PROGRAMS` sets how many there are.
pub fn flow() -> Checked {
    let count = std::env::var("FLOW_PROGRAMS").ok().and_then(|count| count.parse().ok()).unwrap_or(60);
    let (slot, mut untranslated) = (Slot::binding(0, 0), Vec::new());
    let inputs = Inputs { memory: [(slot, vec![0; 128])].into(), ..Inputs::default() };
    // Vulkan does not promise reconvergence, so these are the seeds of programs that do not vote.
    for (seed, level) in (1..).step_by(2).zip([Level::Speed, Level::None].into_iter().cycle()).take(count) {
        let source = shirr::ir::parse(&shirr_fuzz::flow::program(seed)).map_err(|error| error.to_string())?;
        let expected = interpret::run(&source, &source.entry_points[0], &inputs).map_err(|stop| stop.to_string())?;
        let module = Module::from_ir(source).map_err(|error| error.to_string())?;
        let output = crate::compile(&module, &Options { level, ..crate::options(Default::default()) })?;
        match dxil::translate(output.bytes()) {
            Ok(spirv) => crate::same(
                &format!("seed {seed}"),
                &dxil::dispatch(&spirv, &inputs)?.memory[&slot],
                &expected.memory[&slot],
            )?,
            Err(_) => untranslated.push(seed),
        }
    }
    println!("of {count} programs, dxil-spirv found no structure for {untranslated:?}");
    if 10 * untranslated.len() <= count { Ok(()) } else { Err("too few programs could be run".into()) }
}
