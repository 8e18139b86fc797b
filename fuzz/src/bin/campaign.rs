//! Checks a property on a range of seeds, and writes each finding as a test file:
//! `campaign optimize|round-trip|lower|ptx FIRST COUNT FOLDER`. `campaign print SEED` shows a program.

use std::error::Error;
use std::path::Path;

use shirr_fuzz::generate::{Profile, bytes_from_seed, generate};
use shirr_fuzz::properties::{LOWER, OPTIMIZE, ROUND_TRIP};

/// After so many findings, the rest are likely to be the same.
const MAX_FINDINGS: u64 = 8;

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    let (property, first, count, folder) = match args[..] {
        ["optimize", first, count, folder] => (OPTIMIZE, first, count, folder),
        ["round-trip", first, count, folder] => (ROUND_TRIP, first, count, folder),
        ["lower", first, count, folder] => (LOWER, first, count, folder),
        ["ptx", first, count, folder] => (shirr_fuzz::ptx::EXECUTE, first, count, folder),
        ["print", seed] => {
            print!("{}", shirr::ir::print(&generate(&bytes_from_seed(seed.parse()?), Profile::Interpreter).module));
            return Ok(());
        }
        _ => {
            return Err(
                "usage: campaign optimize|round-trip|lower|ptx FIRST COUNT FOLDER, or campaign print SEED".into()
            );
        }
    };
    let (mut compared, mut discarded, mut findings) = (0, 0, 0);
    for seed in (first.parse()?..).take(count.parse()?) {
        match property.check(&bytes_from_seed(seed)) {
            Ok(true) => compared += 1,
            Ok(false) => discarded += 1,
            Err(file) => {
                let path = Path::new(folder).join(format!("{}-{seed}.ir", args[0]));
                println!("{}: {}", path.display(), file.lines().next().unwrap_or_default());
                std::fs::create_dir_all(folder).and_then(|()| std::fs::write(path, file))?;
                findings += 1;
            }
        }
        if findings == MAX_FINDINGS {
            break;
        }
    }
    println!("{compared} programs agree, {discarded} could not be compared, {findings} failed");
    if findings == 0 { Ok(()) } else { Err("there are findings".into()) }
}
