//! A real device, through the CUDA driver, which is loaded when the first one is opened.
#![allow(unsafe_code, reason = "cudarc's safe interface has no texture or surface objects")]

use std::ffi::c_void;
use std::mem::zeroed;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use cudarc::driver::sys::{self, CUarray_format as Cell};
use cudarc::driver::{CudaContext, DriverError, result};

use crate::{Argument, Channel, Device, Error, ErrorKind, Format, Image, Launch, Result, Sampler, fail};

/// The first CUDA device.
#[derive(Debug)]
pub struct Gpu(Arc<CudaContext>);

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Self { kind: ErrorKind::Fault, message: error.to_string() }
    }
}

impl Gpu {
    /// Opens the device, or says why there is none.
    pub fn open() -> Result<Self> {
        // A context is slow to make, so it lasts as long as the process.
        static CONTEXT: LazyLock<Result<Arc<CudaContext>>> = LazyLock::new(|| {
            // SAFETY: this only tries to load the driver's library.
            if !unsafe { sys::is_culib_present() } {
                fail!(Unsupported, "there is no CUDA driver");
            }
            Ok(CudaContext::new(0)?)
        });
        CONTEXT.clone().map(Self)
    }
}

impl Device for Gpu {
    fn run(&self, ptx: &str, launch: &mut Launch) -> Result<Option<Duration>> {
        if launch.strays || !launch.placed.is_empty() || launch.images.iter().any(|image| image.has_equal_levels) {
            fail!(Unsupported, "only the executor can make this launch");
        }
        self.0.bind_to_thread()?;
        let mut held = Held::default();
        // SAFETY: `launch` describes the kernel's parameters, and every copy stays within an allocation made here.
        unsafe { held.run(ptx, launch).map(Some) }
    }
}

/// What a launch has made on the device, and how to free each thing.
#[derive(Default)]
struct Held {
    buffers: Vec<sys::CUdeviceptr>,
    images: Vec<sys::CUmipmappedArray>,
    frees: Vec<Box<dyn FnOnce() -> sys::CUresult>>,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.frees.drain(..).rev().for_each(|free| _ = free());
    }
}

impl Held {
    unsafe fn run(&mut self, ptx: &str, launch: &mut Launch) -> Result<Duration> {
        let Ok([text, name]) =
            std::ffi::CString::new(ptx).and_then(|text| Ok([text, std::ffi::CString::new(&*launch.kernel)?]))
        else {
            fail!(Text, "the text holds a NUL")
        };
        unsafe {
            let module = result::module::load_data(text.as_ptr().cast())?;
            self.frees.push(Box::new(move || sys::cuModuleUnload(module)));
            let kernel = result::module::get_function(module, name)?;
            self.buffers = launch.buffers.iter().map(|bytes| self.upload(bytes)).collect::<Result<_>>()?;
            self.images = launch.images.iter_mut().map(|image| self.upload_image(image)).collect::<Result<_>>()?;
            let values = launch.arguments.iter().map(|argument| self.pass(argument, &launch.images));
            let mut values = values.collect::<Result<Vec<_>>>()?;
            let mut pointers: Vec<*mut c_void> = values.iter_mut().map(|bytes| bytes.as_mut_ptr().cast()).collect();

            let (stream, start, end) = (result::stream::null(), self.event()?, self.event()?);
            result::event::record(start, stream)?;
            result::launch_kernel(kernel, launch.grid.into(), launch.block.into(), 0, stream, &mut pointers)?;
            result::event::record(end, stream)?;
            result::stream::synchronize(stream)?;

            for (bytes, &buffer) in launch.buffers.iter_mut().zip(&self.buffers).filter(|pair| !pair.0.is_empty()) {
                result::memcpy_dtoh_sync(bytes, buffer)?;
            }
            for (image, &array) in launch.images.iter_mut().zip(&self.images) {
                copy_level(image, array, 0, false)?;
            }
            Ok(Duration::from_secs_f32(result::event::elapsed(start, end)? / 1e3))
        }
    }

    fn event(&mut self) -> Result<sys::CUevent> {
        let event = result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT)?;
        self.frees.push(Box::new(move || unsafe { sys::cuEventDestroy_v2(event) }));
        Ok(event)
    }

    unsafe fn upload(&mut self, bytes: &[u8]) -> Result<sys::CUdeviceptr> {
        unsafe {
            let pointer = result::malloc_sync(bytes.len().max(1))?;
            self.frees.push(Box::new(move || sys::cuMemFree_v2(pointer)));
            result::memcpy_htod_sync(pointer, bytes)?;
            Ok(pointer)
        }
    }

    unsafe fn upload_image(&mut self, image: &mut Image) -> Result<sys::CUmipmappedArray> {
        let side = |axis: usize| image.size.get(axis).map_or(0, |&side| side as usize);
        let is_layered = image.layers.is_some_and(|layers| !image.is_cube || layers > 6);
        let flags = [
            (true, sys::CUDA_ARRAY3D_SURFACE_LDST),
            (is_layered, sys::CUDA_ARRAY3D_LAYERED),
            (image.size.len() == 2 && image.layers.is_none(), sys::CUDA_ARRAY3D_TEXTURE_GATHER),
            (image.is_cube, sys::CUDA_ARRAY3D_CUBEMAP),
        ];
        let description = sys::CUDA_ARRAY3D_DESCRIPTOR {
            Width: side(0),
            Height: side(1),
            Depth: image.layers.map_or(side(2), |layers| layers as usize),
            Format: cell(image.format)?,
            NumChannels: image.format.widths.iter().filter(|&&width| width > 0).count() as u32,
            Flags: flags.iter().filter(|flag| flag.0).map(|flag| flag.1).sum(),
        };
        unsafe {
            let mut array = std::ptr::null_mut();
            sys::cuMipmappedArrayCreate(&mut array, &description, image.levels.len() as u32).result()?;
            self.frees.push(Box::new(move || sys::cuMipmappedArrayDestroy(array)));
            (0..image.levels.len()).try_for_each(|level| copy_level(image, array, level, true))?;
            Ok(array)
        }
    }

    unsafe fn pass(&mut self, argument: &Argument, images: &[Image]) -> Result<Vec<u8>> {
        unsafe {
            let (mut resource, mut word): (sys::CUDA_RESOURCE_DESC, u64) = (zeroed(), 0);
            match *argument {
                Argument::Bytes(ref bytes) => return Ok(bytes.clone()),
                Argument::Buffer(index) => word = self.buffers[index],
                Argument::Array(ref elements) => {
                    let elements =
                        elements.iter().map(|element| self.pass(element, images)).collect::<Result<Vec<_>>>()?;
                    word = self.upload(&elements.concat())?;
                }
                Argument::Surface(index) => {
                    resource.resType = sys::CUresourcetype::CU_RESOURCE_TYPE_ARRAY;
                    sys::cuMipmappedArrayGetLevel(&mut resource.res.array.hArray, self.images[index], 0).result()?;
                    sys::cuSurfObjectCreate(&mut word, &resource).result()?;
                    self.frees.push(Box::new(move || sys::cuSurfObjectDestroy(word)));
                }
                Argument::Texture(index, sampler) => {
                    resource.resType = sys::CUresourcetype::CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
                    resource.res.mipmap.hMipmappedArray = self.images[index];
                    let sampling = sampling(&images[index], sampler);
                    sys::cuTexObjectCreate(&mut word, &resource, &sampling, std::ptr::null()).result()?;
                    self.frees.push(Box::new(move || sys::cuTexObjectDestroy(word)));
                }
            }
            Ok(word.to_le_bytes().into())
        }
    }
}

fn cell(format: Format) -> Result<Cell> {
    let is_signed = matches!(format.channel, Channel::Snorm | Channel::Sint);
    Ok(match (format.channel, format.widths[0], is_signed) {
        (Channel::Float, 16, _) => Cell::CU_AD_FORMAT_HALF,
        (Channel::Float, 32, _) => Cell::CU_AD_FORMAT_FLOAT,
        (_, 8, false) => Cell::CU_AD_FORMAT_UNSIGNED_INT8,
        (_, 16, false) => Cell::CU_AD_FORMAT_UNSIGNED_INT16,
        (_, 32, false) => Cell::CU_AD_FORMAT_UNSIGNED_INT32,
        (_, 8, true) => Cell::CU_AD_FORMAT_SIGNED_INT8,
        (_, 16, true) => Cell::CU_AD_FORMAT_SIGNED_INT16,
        (_, 32, true) => Cell::CU_AD_FORMAT_SIGNED_INT32,
        _ => fail!(Unsupported, "CUDA has no array of {format:?}"),
    })
}

fn sampling(image: &Image, sampler: Sampler) -> sys::CUDA_TEXTURE_DESC {
    use sys::{CUaddress_mode as Address, CUfilter_mode as Filter};
    let filter = if sampler.is_linear { Filter::CU_TR_FILTER_MODE_LINEAR } else { Filter::CU_TR_FILTER_MODE_POINT };
    let is_integer = matches!(image.format.channel, Channel::Uint | Channel::Sint);
    sys::CUDA_TEXTURE_DESC {
        addressMode: [if sampler.repeats {
            Address::CU_TR_ADDRESS_MODE_WRAP
        } else {
            Address::CU_TR_ADDRESS_MODE_CLAMP
        }; 3],
        filterMode: filter,
        mipmapFilterMode: filter,
        flags: sys::CU_TRSF_NORMALIZED_COORDINATES | if is_integer { sys::CU_TRSF_READ_AS_INTEGER } else { 0 },
        maxMipmapLevelClamp: (image.levels.len() - 1) as f32,
        // SAFETY: zero is a value of every field.
        ..unsafe { zeroed() }
    }
}

/// Copies one level to the device, or back.
unsafe fn copy_level(image: &mut Image, levels: sys::CUmipmappedArray, level: usize, upload: bool) -> Result<()> {
    use sys::CUmemorytype::{CU_MEMORYTYPE_ARRAY as ARRAY, CU_MEMORYTYPE_HOST as HOST};
    let [width, height, depth] = image.extent(level).map(|side| side as usize);
    let (pitch, host) = (width * image.format.bytes(), image.levels[level].as_mut_ptr().cast::<c_void>());
    let mut array = std::ptr::null_mut();
    unsafe {
        sys::cuMipmappedArrayGetLevel(&mut array, levels, level as u32).result()?;
        let copy = sys::CUDA_MEMCPY3D {
            srcXInBytes: 0,
            srcY: 0,
            srcZ: 0,
            srcLOD: 0,
            srcMemoryType: if upload { HOST } else { ARRAY },
            srcHost: host,
            srcDevice: 0,
            srcArray: array,
            reserved0: std::ptr::null_mut(),
            srcPitch: pitch,
            srcHeight: height,
            dstXInBytes: 0,
            dstY: 0,
            dstZ: 0,
            dstLOD: 0,
            dstMemoryType: if upload { ARRAY } else { HOST },
            dstHost: host,
            dstDevice: 0,
            dstArray: array,
            reserved1: std::ptr::null_mut(),
            dstPitch: pitch,
            dstHeight: height,
            WidthInBytes: pitch,
            Height: height,
            Depth: image.layers.map_or(depth, |layers| layers as usize),
        };
        Ok(sys::cuMemcpy3D_v2(&copy).result()?)
    }
}
