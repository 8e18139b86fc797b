//! `library-times FILE...`: the seconds that the library takes to compile these modules to SPIR-V, and then the
//! seconds that it takes if they have been read before, with a value for the first constant of each that has one.

use std::error::Error;
use std::time::Instant;
use std::{env, fs};

use shirr::Module;
use shirr_benches::targets;

const RUNS: usize = 5;

fn main() -> Result<(), Box<dyn Error>> {
    let files = env::args().skip(1).map(|path| Ok((path.ends_with(".wgsl"), fs::read(path)?)));
    let files = files.collect::<std::io::Result<Vec<_>>>()?;
    let read = |(is_wgsl, bytes): &(bool, Vec<u8>)| match is_wgsl {
        true => Module::from_wgsl(str::from_utf8(bytes).unwrap()).unwrap(),
        false => Module::from_spirv(bytes).unwrap(),
    };
    let [(_, options), ..] = targets();
    println!("{}", best_seconds(&files, |file| read(file).into_output(&options, &mut ())));

    let specializations = files.iter().map(read).map(|module| {
        let output = module.compile(&options).unwrap();
        let first = output.reflection().constants.first();
        (module, first.map_or(options.clone(), |first| options.clone().with_constant(first.id, first.default)))
    });
    println!("{}", best_seconds(&specializations.collect::<Vec<_>>(), |(module, options)| module.compile(options)));
    Ok(())
}

fn best_seconds<T>(items: &[T], compile: impl Fn(&T) -> shirr::Result<shirr::Output>) -> f64 {
    let run = |_| {
        let start = Instant::now();
        items.iter().for_each(|item| drop(compile(item).unwrap()));
        start.elapsed().as_secs_f64()
    };
    (0..RUNS).map(run).fold(f64::INFINITY, f64::min)
}
