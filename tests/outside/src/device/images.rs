//! Images on the device. The caller sees four 32-bit channels for each texel, and the device converts them to and
//! from the declared format.

use ash::{Device, vk};
use shirr::ir::spirv::{Dim, ImageFormat};
use shirr::ir::{Image, Scalar};

use super::session::{Buffer, Session, check};
use crate::Checked;

const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

/// The format with this many 32-bit channels.
pub fn wide_format(scalar: Scalar, channels: u32) -> vk::Format {
    let sort = if scalar.is_float() { 2 } else { i32::from(scalar.is_signed()) };
    vk::Format::from_raw(vk::Format::R32_UINT.as_raw() + 3 * (channels as i32 - 1) + sort)
}

/// Vulkan's name for each of SPIR-V's formats, in the order of their numbers from 1.
#[rustfmt::skip]
const FORMATS: [vk::Format; 39] = {
    use vk::Format as F;
    [
        F::R32G32B32A32_SFLOAT, F::R16G16B16A16_SFLOAT, F::R32_SFLOAT, F::R8G8B8A8_UNORM, F::R8G8B8A8_SNORM,
        F::R32G32_SFLOAT, F::R16G16_SFLOAT, F::B10G11R11_UFLOAT_PACK32, F::R16_SFLOAT, F::R16G16B16A16_UNORM,
        F::A2B10G10R10_UNORM_PACK32, F::R16G16_UNORM, F::R8G8_UNORM, F::R16_UNORM, F::R8_UNORM, F::R16G16B16A16_SNORM,
        F::R16G16_SNORM, F::R8G8_SNORM, F::R16_SNORM, F::R8_SNORM,
        F::R32G32B32A32_SINT, F::R16G16B16A16_SINT, F::R8G8B8A8_SINT, F::R32_SINT, F::R32G32_SINT, F::R16G16_SINT,
        F::R8G8_SINT, F::R16_SINT, F::R8_SINT,
        F::R32G32B32A32_UINT, F::R16G16B16A16_UINT, F::R8G8B8A8_UINT, F::R32_UINT, F::A2B10G10R10_UINT_PACK32,
        F::R32G32_UINT, F::R16G16_UINT, F::R8G8_UINT, F::R16_UINT, F::R8_UINT,
    ]
};

/// An image's format and size.
#[derive(Clone, Copy)]
pub struct Shape {
    pub format: vk::Format,
    /// The format that the caller sees.
    wide: vk::Format,
    usage: vk::ImageUsageFlags,
    view: vk::ImageViewType,
    extent: vk::Extent3D,
    layers: u32,
}

/// An image, and its contents' way to the host and back.
#[derive(Clone, Copy)]
pub struct Texture {
    pub view: vk::ImageView,
    shape: Shape,
    image: vk::Image,
    wide: vk::Image,
}

impl Shape {
    /// A colour attachment.
    pub fn target(scalar: Scalar, size: u32) -> Self {
        let (format, extent) = (wide_format(scalar, 4), vk::Extent3D { width: size, height: size, depth: 1 });
        let (usage, view) = (vk::ImageUsageFlags::COLOR_ATTACHMENT, vk::ImageViewType::TYPE_2D);
        Self { format, wide: format, usage, view, extent, layers: 1 }
    }

    /// An image of one level with `size` texels along each axis and as many layers, or six faces for each.
    pub fn of(image: Image, size: u32) -> Checked<Self> {
        use vk::ImageViewType as View;
        let (wide, missing) = (wide_format(image.texel, 4), || format!("the test device has no images like {image:?}"));
        let format = match image.format {
            ImageFormat::Unknown => wide,
            format => *FORMATS.get(format as usize - 1).ok_or_else(missing)?,
        };
        let (views, height, depth, faces) = match image.dim {
            Dim::DimBuffer if format == wide => ([View::TYPE_1D; 2], 1, 1, 1),
            Dim::Dim1D => ([View::TYPE_1D, View::TYPE_1D_ARRAY], 1, 1, 1),
            Dim::Dim2D if !image.multisampled => ([View::TYPE_2D, View::TYPE_2D_ARRAY], size, 1, 1),
            Dim::Dim3D => ([View::TYPE_3D; 2], size, size, 1),
            Dim::DimCube => ([View::CUBE, View::CUBE_ARRAY], size, 1, 6),
            _ => return Err(missing()),
        };
        Ok(Self {
            format,
            wide,
            usage: if image.storage { vk::ImageUsageFlags::STORAGE } else { vk::ImageUsageFlags::SAMPLED },
            view: views[usize::from(image.arrayed)],
            extent: vk::Extent3D { width: size, height, depth },
            layers: faces * if image.arrayed { size } else { 1 },
        })
    }

    /// The caller's texels, with zeros for those that are missing.
    pub fn fill(&self, texels: &[u8]) -> Vec<u8> {
        let (vk::Extent3D { width, height, depth }, mut bytes) = (self.extent, texels.to_vec());
        bytes.resize(16 * (width * height * depth * self.layers) as usize, 0);
        bytes
    }

    fn all_layers(&self) -> vk::ImageSubresourceLayers {
        vk::ImageSubresourceLayers::default().aspect_mask(vk::ImageAspectFlags::COLOR).layer_count(self.layers)
    }

    fn range(&self) -> vk::ImageSubresourceRange {
        let range = vk::ImageSubresourceRange::default().aspect_mask(vk::ImageAspectFlags::COLOR);
        range.level_count(1).layer_count(self.layers)
    }

    /// The copy between the whole image and a buffer.
    fn whole(&self) -> [vk::BufferImageCopy; 1] {
        [vk::BufferImageCopy::default().image_subresource(self.all_layers()).image_extent(self.extent)]
    }

    fn convert(&self, session: &Session, from: vk::Image, to: vk::Image) {
        let (vk::Extent3D { width, height, depth }, layers) = (self.extent, self.all_layers());
        let corners = [Default::default(), vk::Offset3D { x: width as i32, y: height as i32, z: depth as i32 }];
        let blit = vk::ImageBlit {
            src_subresource: layers,
            src_offsets: corners,
            dst_subresource: layers,
            dst_offsets: corners,
        };
        session.barrier(&[]);
        unsafe {
            session.device.cmd_blit_image(session.commands, from, GENERAL, to, GENERAL, &[blit], vk::Filter::NEAREST)
        };
        session.barrier(&[]);
    }

    fn allocate(&self, session: &mut Session, format: vk::Format) -> Checked<vk::Image> {
        use vk::{ImageCreateFlags, ImageType, ImageUsageFlags, ImageViewType as View};
        let (ty, flags) = match self.view {
            View::TYPE_1D | View::TYPE_1D_ARRAY => (ImageType::TYPE_1D, ImageCreateFlags::empty()),
            View::TYPE_3D => (ImageType::TYPE_3D, ImageCreateFlags::empty()),
            View::CUBE | View::CUBE_ARRAY => (ImageType::TYPE_2D, ImageCreateFlags::CUBE_COMPATIBLE),
            _ => (ImageType::TYPE_2D, ImageCreateFlags::empty()),
        };
        let info = vk::ImageCreateInfo::default().flags(flags).image_type(ty).format(format).extent(self.extent);
        let info = info.mip_levels(1).array_layers(self.layers).samples(vk::SampleCountFlags::TYPE_1);
        let (device, info) =
            (session.device, info.usage(self.usage | ImageUsageFlags::TRANSFER_SRC | ImageUsageFlags::TRANSFER_DST));
        let image = session.own(unsafe { device.create_image(&info, None) }, Device::destroy_image)?;
        let memory = session.allocate(unsafe { device.get_image_memory_requirements(image) }, Default::default())?;
        check(unsafe { device.bind_image_memory(image, memory, 0) })?;
        session.barrier(&[vk::ImageMemoryBarrier::default()
            .image(image)
            .new_layout(GENERAL)
            .subresource_range(self.range())]);
        Ok(image)
    }

    /// Makes the image, in the general layout, with the contents of `staging`.
    pub fn create(self, session: &mut Session, staging: Buffer) -> Checked<Texture> {
        let (device, image, wide) =
            (session.device, self.allocate(session, self.format)?, self.allocate(session, self.wide)?);
        unsafe { device.cmd_copy_buffer_to_image(session.commands, staging.handle, wide, GENERAL, &self.whole()) };
        self.convert(session, wide, image);
        let info = vk::ImageViewCreateInfo::default().image(image).view_type(self.view).format(self.format);
        let view = unsafe { device.create_image_view(&info.subresource_range(self.range()), None) };
        Ok(Texture { view: session.own(view, Device::destroy_image_view)?, shape: self, image, wide })
    }
}

impl Texture {
    /// Copies the image's contents to `staging`, once earlier commands are done.
    pub fn read_into(&self, session: &Session, staging: Buffer) {
        self.shape.convert(session, self.image, self.wide);
        let (device, commands) = (session.device, session.commands);
        unsafe { device.cmd_copy_image_to_buffer(commands, self.wide, GENERAL, staging.handle, &self.shape.whole()) };
    }
}
