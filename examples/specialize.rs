//! Reads a shader once, and compiles one permutation on each of several threads.

use std::thread;

use shirr::{Module, Options, Target};

fn main() -> shirr::Result<()> {
    let module = Module::from_wgsl(include_str!("shaders/blur.wgsl"))?;
    let compile =
        |sigma: f32| module.compile(&Options::new(Target::Spirv(Default::default())).with_constant("sigma", sigma));

    let sigmas = [0.5, 1.0, 2.0, 4.0];
    let outputs = thread::scope(|scope| {
        let threads = sigmas.map(|sigma| scope.spawn(move || compile(sigma)));
        threads.map(|thread| thread.join().expect("shirr reports errors, and does not panic"))
    });
    for (sigma, output) in sigmas.into_iter().zip(outputs) {
        let output = output?;
        assert_eq!(output, compile(sigma)?, "the thread makes no difference");
        assert_ne!(output, compile(sigma * 3.0)?, "the constant does");
        println!("sigma {sigma}: {} bytes", output.bytes().len());
    }
    Ok(())
}
