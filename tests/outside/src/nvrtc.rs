//! CUDA C++ to PTX, through NVIDIA's library.
#![expect(unsafe_code, reason = "NVRTC is a C interface")]

use std::error::Error;
use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use libloading::Library;

use crate::{Checked, tools_folder};

type Program = *mut c_void;
type Texts = *const *const c_char;

/// The PTX of `source`, under options such as `-arch=compute_90`.
pub fn compile(source: &str, options: &[&str]) -> Checked<String> {
    static LIBRARY: OnceLock<Checked<Library>> = OnceLock::new();
    let open =
        || unsafe { Library::new(tools_folder()?.join("cuda/lib/libnvrtc.so.13")) }.map_err(|why| why.to_string());
    unsafe { call(LIBRARY.get_or_init(open).as_ref()?, source, options) }.map_err(|why| format!("NVRTC: {why}"))
}

/// # Safety
/// `nvrtc` must be NVRTC.
unsafe fn call(nvrtc: &Library, source: &str, options: &[&str]) -> Result<String, Box<dyn Error>> {
    let (source, mut program) = (CString::new(source)?, null_mut());
    let options = options.iter().map(|&option| CString::new(option)).collect::<Result<Vec<_>, _>>()?;
    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    unsafe {
        type Create = unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Texts, Texts) -> c_int;
        nvrtc.get::<Create>(b"nvrtcCreateProgram")?(&mut program, source.as_ptr(), null(), 0, null(), null());
        let compile = nvrtc.get::<unsafe extern "C" fn(Program, c_int, Texts) -> c_int>(b"nvrtcCompileProgram")?;
        let has_failed = compile(program, options.len() as c_int, options.as_ptr()) != 0;

        let (getter, mut size) = (if has_failed { "nvrtcGetProgramLog" } else { "nvrtcGetPTX" }, 0);
        nvrtc.get::<unsafe extern "C" fn(Program, *mut usize) -> c_int>(format!("{getter}Size").as_bytes())?(
            program, &mut size,
        );
        let mut text = vec![0; size];
        nvrtc.get::<unsafe extern "C" fn(Program, *mut u8) -> c_int>(getter.as_bytes())?(program, text.as_mut_ptr());
        nvrtc.get::<unsafe extern "C" fn(*mut Program) -> c_int>(b"nvrtcDestroyProgram")?(&mut program);
        let text = String::from_utf8_lossy(&text).trim_end_matches('\0').to_owned();
        if has_failed { Err(text.into()) } else { Ok(text) }
    }
}
