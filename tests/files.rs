//! Runs every file under `tests/files`. `docs/testing.md` describes their directives.

use std::path::Path;

use libtest_mimic::{Arguments, Trial};
use shirr_fuzz::file::{TestFile, find};

fn main() -> std::io::Result<()> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files");
    let trials = find(&folder)?.into_iter().map(|path| {
        let name = path.strip_prefix(&folder).unwrap_or(&path).display().to_string();
        Trial::test(name, move || Ok(TestFile::open(&path)?.check()?))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit()
}
