//! Reading inputs, and writing outputs whole or not at all.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

/// The largest file that is read.
const MAX_INPUT_BYTES: u64 = 256 << 20;

/// Whether a path stands for standard input or output.
pub fn is_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Reads a file of about `size` bytes, or standard input.
pub fn read(path: &Path, size: u64) -> io::Result<Vec<u8>> {
    let too_large = || io::Error::other(format!("larger than the limit of {} MiB", MAX_INPUT_BYTES >> 20));
    if size > MAX_INPUT_BYTES {
        return Err(too_large());
    }
    let source: Box<dyn Read> = if is_stream(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::with_capacity(size as usize + 1);
    let length = source.take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes)?;
    if length as u64 > MAX_INPUT_BYTES { Err(too_large()) } else { Ok(bytes) }
}

/// The text of a file, without its byte order mark.
pub fn text(bytes: &[u8]) -> Result<&str, String> {
    let text = str::from_utf8(bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
        format!("line {line}: not UTF-8 text; if the file is UTF-16 or in a Windows code page, save it as UTF-8")
    })?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}

/// Reads a text file that an option names. An error starts with its path.
pub fn read_text(path: &Path) -> Result<String, String> {
    let text = read(path, 0).map_err(|error| error.to_string()).and_then(|bytes| text(&bytes).map(String::from));
    text.map_err(|error| format!("{}: {error}", path.display()))
}

/// Writes a file or standard output. A regular file is replaced in one step, so a failure leaves it as it was.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), String> {
    try_write(path, bytes).map_err(|error| unwritten(path, &error))
}

/// As [`write()`], but makes the folders that the path needs.
pub fn write_with_folders(path: &Path, bytes: &[u8]) -> Result<(), String> {
    let retry = |error: io::Error| match error.kind() {
        ErrorKind::NotFound => fs::create_dir_all(folder_of(path)).and_then(|()| try_write(path, bytes)),
        _ => Err(error),
    };
    try_write(path, bytes).or_else(retry).map_err(|error| unwritten(path, &error))
}

fn unwritten(path: &Path, error: &io::Error) -> String {
    format!("cannot write {}: {error}", if is_stream(path) { Path::new("to standard output") } else { path }.display())
}

fn try_write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if is_stream(path) {
        let mut stdout = io::stdout().lock();
        return stdout.write_all(bytes).and_then(|()| stdout.flush());
    }
    match fs::symlink_metadata(path) {
        Err(_) => replace(path, bytes, None),
        Ok(old) if old.is_file() => replace(path, bytes, Some(old.permissions())),
        Ok(_) if path.is_file() => try_write(&path.canonicalize()?, bytes),
        // A device, a pipe, or a link to a file yet to be made: there is nothing to keep.
        Ok(_) => fs::write(path, bytes),
    }
}

fn replace(path: &Path, bytes: &[u8], permissions: Option<fs::Permissions>) -> io::Result<()> {
    // Unlike tempfile's own way to open, this gives the mode of any new file, and errors without the scratch name.
    let mut scratch =
        tempfile::Builder::new().prefix(".shirr").make_in(folder_of(path), |path| File::create_new(path))?;
    scratch.as_file_mut().write_all(bytes)?;
    permissions.map_or(Ok(()), |permissions| scratch.as_file().set_permissions(permissions))?;
    scratch.persist(path).map(drop).map_err(|failure| failure.error)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

/// Prints a line to standard error in one piece. Unlike `eprintln!`, it survives a closed pipe.
pub fn note(line: impl Display) {
    _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
