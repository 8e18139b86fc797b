//! `allocations TARGET FILE...`: how often the library allocates or reallocates to compile these SPIR-V modules.
//!
//! This is a program of its own because counting replaces the allocator, which would distort any timing.

use std::error::Error;
use std::{env, fs};

use shirr_benches::{compile, targets};

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let target = arguments.next().and_then(|target| targets().into_iter().find(|row| row.0 == target));
    let (_, options) = target.ok_or("usage: allocations spirv|dxil|ptx FILE...")?;
    let modules = arguments.map(fs::read).collect::<Result<Vec<_>, _>>()?;
    let counts = allocation_counter::measure(|| modules.iter().for_each(|spirv| drop(compile(spirv, &options))));
    println!("{}", counts.count_total);
    Ok(())
}

#[cfg(test)]
mod tests {
    use shirr::Module;
    use shirr_benches::{as_spirv, shapes};

    use super::*;

    /// The most allocations per input instruction for SPIR-V, DXIL and PTX. Each run of the e-graph needs about two for
    /// each class, which egg makes. There is too little room for any pass to add one more per instruction.
    const BOUNDS: [(&str, [f64; 3]); 4] = [
        ("expression", [1.8, 3.0, 3.0]),
        ("branches", [1.3, 2.2, 2.2]),
        ("loops", [1.4, 2.1, 2.1]),
        ("calls", [1.7, 2.2, 2.2]),
    ];

    #[test]
    fn a_large_shader_takes_few_allocations_per_instruction() {
        for (name, bounds) in BOUNDS {
            let (_, shape) = shapes::IR.iter().find(|shape| shape.0 == name).unwrap();
            let spirv = as_spirv(Module::from_text(&shape(500)));
            let instructions = shirr::disassemble(&spirv).unwrap().lines().count() as f64;
            for ((target, options), bound) in targets().into_iter().zip(bounds) {
                let count = allocation_counter::measure(|| drop(compile(&spirv, &options))).count_total as f64;
                assert!((1.0..bound * instructions).contains(&count), "{name} as {target}: {}", count / instructions);
            }
        }
    }
}
