//! Checks a property on a range of seeds, and writes each finding as a test file:
//! `campaign optimize|round-trip|lower|ptx FIRST COUNT FOLDER`. `campaign print SEED` shows a program.

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;

use shirr_fuzz::generate::{Profile, bytes_from_seed, generate};
use shirr_fuzz::properties::{LOWER, OPTIMIZE, ROUND_TRIP};

fn main() -> ExitCode {
    run().inspect_err(|why| eprintln!("{why}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run() -> Result<(), Box<dyn Error>> {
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
    let first: u64 = first.parse()?;
    println!("{}", property.campaign(first..first + count.parse::<u64>()?, &Path::new(folder).join(args[0]))?);
    Ok(())
}
