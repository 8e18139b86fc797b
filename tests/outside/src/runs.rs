//! The data-file tests, whose runs a device can execute as kernels.

use std::path::{Path, PathBuf};

pub use shirr_fuzz::file::Kernel;
use shirr_fuzz::file::find;

/// The name and path of every file under `tests/files`.
pub fn test_files() -> std::io::Result<Vec<(String, PathBuf)>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../files");
    let name = |path: &Path| path.strip_prefix(&folder).unwrap_or(path).display().to_string();
    Ok(find(&folder)?.into_iter().map(|path| (name(&path), path)).collect())
}
