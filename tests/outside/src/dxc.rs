//! Microsoft's validator, disassembler, linker and HLSL compiler, called in this process.
#![expect(unsafe_code, reason = "DXC is a COM library")]

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use libloading::Library;

use crate::{Checked, tools_folder};

type Raw = *mut c_void;

/// A class and the interface to ask it for.
type Class = (u128, u128);
const UTILITIES: Class = (0x6245d6af_66e0_48fd_80b4_4d271796748c, 0xe5204dc7_d18c_4c3c_bdfb_851673980fe7);
const VALIDATOR: Class = (0x8ca3e215_f728_4cf3_8cdd_88af917587a1, 0xa6e82bd2_1fd7_4826_9811_2857e797f49a);
const COMPILER: Class = (0x73e22d93_e6ce_47f3_b5bf_f0664f39c1b0, 0x8c210bf3_011f_4422_8d70_6f9acb8db617);
const LINKER: Class = (0xef6a8087_b0ea_4d56_9e45_d07e1a8b7806, 0xf1b5be2a_62dd_4327_a1c2_42ac1e1e78e6);
const UTF_8: u32 = 65001;

/// Calls the method at an index of an object's table. Indices 0 to 2 are `IUnknown`'s.
macro_rules! method {
    ($object:expr, $index:literal, ($($arg:expr => $ty:ty),*) -> $result:ty) => {
        unsafe {
            let table = *$object.0.cast::<*const unsafe extern "C" fn(Raw $(, $ty)*) -> $result>();
            (*table.add($index))($object.0 $(, $arg)*)
        }
    };
}

/// One reference to a COM object.
struct Object(Raw);

impl Drop for Object {
    fn drop(&mut self) {
        method!(self, 2, () -> u32);
    }
}

impl Object {
    /// What a method gives through its last parameter.
    fn from(call: impl FnOnce(*mut Raw) -> i32) -> Checked<Self> {
        let mut raw = null_mut();
        let status = call(&mut raw);
        if raw.is_null() { Err(format!("DXC answered {status:#x}")) } else { Ok(Self(raw)) }
    }

    fn create((class, interface): Class) -> Checked<Self> {
        static LIBRARY: OnceLock<Checked<Library>> = OnceLock::new();
        let open =
            || unsafe { Library::new(tools_folder()?.join("dxc/libdxcompiler.so")) }.map_err(|error| error.to_string());
        let library = LIBRARY.get_or_init(open).as_ref()?;
        let create =
            unsafe { library.get::<unsafe extern "C" fn(&[u32; 4], &[u32; 4], *mut Raw) -> i32>(b"DxcCreateInstance") };
        let create = create.map_err(|error| error.to_string())?;
        let guid = |id: u128| {
            let word = |index: u32| (id >> (96 - 32 * index)) as u32;
            [word(0), word(1).rotate_left(16), word(2).swap_bytes(), word(3).swap_bytes()]
        };
        Self::from(|out| unsafe { create(&guid(class), &guid(interface), out) })
    }

    fn blob(bytes: &[u8], code_page: u32) -> Checked<Self> {
        let utilities = Self::create(UTILITIES)?;
        Self::from(
            |out| method!(utilities, 7, (bytes.as_ptr() => *const u8, bytes.len() as u32 => u32, code_page => u32, out => *mut Raw) -> i32),
        )
    }

    fn bytes(&self) -> Vec<u8> {
        let (start, length) = (method!(self, 3, () -> *const u8), method!(self, 4, () -> usize));
        if length == 0 { Vec::new() } else { unsafe { std::slice::from_raw_parts(start, length) }.to_vec() }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes()).trim_end_matches('\0').into()
    }

    /// The product of an operation, or its errors.
    fn outcome(self) -> Checked<Vec<u8>> {
        let mut status = 0;
        method!(self, 3, (&mut status => *mut i32) -> i32);
        if status < 0 {
            return Err(Self::from(|out| method!(self, 5, (out => *mut Raw) -> i32))?.text());
        }
        Ok(Self::from(|out| method!(self, 4, (out => *mut Raw) -> i32)).map_or(Vec::new(), |blob| blob.bytes()))
    }
}

fn wide(text: &str) -> Vec<char> {
    text.chars().chain(['\0']).collect()
}

/// Holds a container against the validator. A failure has its messages.
pub fn validate(container: &[u8]) -> Checked {
    let (validator, blob) = (Object::create(VALIDATOR)?, Object::blob(container, 0)?);
    Object::from(|out| method!(validator, 3, (blob.0 => Raw, 0 => u32, out => *mut Raw) -> i32))?.outcome().map(drop)
}

/// The listing of a container.
pub fn disassemble(container: &[u8]) -> Checked<String> {
    let (compiler, blob) = (Object::create(COMPILER)?, Object::blob(container, 0)?);
    Ok(Object::from(|out| method!(compiler, 5, (blob.0 => Raw, out => *mut Raw) -> i32))?.text())
}

/// Compiles HLSL for a profile such as `ps_6_0`.
pub fn compile(source: &str, entry: &str, profile: &str) -> Checked<Vec<u8>> {
    let (compiler, blob) = (Object::create(COMPILER)?, Object::blob(source.as_bytes(), UTF_8)?);
    let [file, entry, profile] = ["shader.hlsl", entry, profile].map(wide);
    let compile = |out| {
        // No arguments, definitions or includes.
        method!(compiler, 3, (blob.0 => Raw, file.as_ptr() => *const char, entry.as_ptr() => *const char,
            profile.as_ptr() => *const char, null() => *const u8, 0 => u32, null() => *const u8, 0 => u32,
            null() => *const u8, out => *mut Raw) -> i32)
    };
    Object::from(compile)?.outcome()
}

/// Makes a shader of one entry point of a library.
pub fn link(library: &[u8], entry: &str, profile: &str) -> Checked<Vec<u8>> {
    let (linker, blob) = (Object::create(LINKER)?, Object::blob(library, 0)?);
    let [name, entry, profile] = ["library", entry, profile].map(wide);
    if method!(linker, 3, (name.as_ptr() => *const char, blob.0 => Raw) -> i32) < 0 {
        return Err("the linker does not take the library".into());
    }
    let link = |out| {
        method!(linker, 4, (entry.as_ptr() => *const char, profile.as_ptr() => *const char,
            &name.as_ptr() => *const *const char, 1 => u32, null() => *const u8, 0 => u32, out => *mut Raw) -> i32)
    };
    Object::from(link)?.outcome()
}
