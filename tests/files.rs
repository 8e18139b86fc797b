//! Runs every file under `tests/files`. `docs/testing.md` describes their directives.

use libtest_mimic::{Arguments, Trial};
use shirr_fuzz::file::{TestFile, test_files};

fn main() -> std::io::Result<()> {
    let trials =
        test_files()?.into_iter().map(|(name, path)| Trial::test(name, move || Ok(TestFile::open(&path)?.check()?)));
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit()
}
