//! Images on the device. The caller sees four 32-bit channels for each texel, whatever the format.

use ash::{Device, vk};
use shirr::ir::spirv::{Dim, ImageFormat};
use shirr::ir::{Image, Scalar};

use super::session::{Buffer, Session, check};
use crate::Checked;

/// How one channel of a format is stored.
#[derive(Clone, Copy, PartialEq)]
enum Channel {
    Word,
    Half,
    Unorm8,
}

/// An image's format and size.
#[derive(Clone, Copy)]
pub struct Shape {
    pub format: vk::Format,
    channel: Channel,
    channels: usize,
    is_float: bool,
    usage: vk::ImageUsageFlags,
    view: vk::ImageViewType,
    extent: vk::Extent3D,
    layers: u32,
}

/// The format with this many 32-bit channels.
pub fn wide_format(scalar: Scalar, channels: u32) -> vk::Format {
    let sort = if scalar.is_float() { 2 } else { i32::from(scalar.is_signed()) };
    vk::Format::from_raw(vk::Format::R32_UINT.as_raw() + 3 * (channels as i32 - 1) + sort)
}

impl Shape {
    /// A colour attachment.
    pub fn target(scalar: Scalar, size: u32) -> Self {
        Self {
            format: wide_format(scalar, 4),
            channel: Channel::Word,
            channels: 4,
            is_float: scalar.is_float(),
            usage: vk::ImageUsageFlags::COLOR_ATTACHMENT,
            view: vk::ImageViewType::TYPE_2D,
            extent: vk::Extent3D { width: size, height: size, depth: 1 },
            layers: 1,
        }
    }

    /// An image of one level with `size` texels along each axis and as many layers, or six faces for each.
    pub fn of(image: Image, size: u32) -> Checked<Self> {
        use {ImageFormat::*, vk::ImageViewType as View};
        let (format, channel, channels) = match image.format {
            Unknown | Rgba32f | Rgba32i | Rgba32ui => (wide_format(image.texel, 4), Channel::Word, 4),
            Rg32f | Rg32i | Rg32ui => (wide_format(image.texel, 2), Channel::Word, 2),
            R32f | R32i | R32ui => (wide_format(image.texel, 1), Channel::Word, 1),
            Rgba16f => (vk::Format::R16G16B16A16_SFLOAT, Channel::Half, 4),
            Rgba8 => (vk::Format::R8G8B8A8_UNORM, Channel::Unorm8, 4),
            other => return Err(format!("the test device has no {other:?} images")),
        };
        let (views, height, depth, faces) = match image.dim {
            Dim::Dim1D | Dim::DimBuffer => ([View::TYPE_1D, View::TYPE_1D_ARRAY], 1, 1, 1),
            Dim::Dim2D if !image.multisampled => ([View::TYPE_2D, View::TYPE_2D_ARRAY], size, 1, 1),
            Dim::Dim3D => ([View::TYPE_3D; 2], size, size, 1),
            Dim::DimCube => ([View::CUBE, View::CUBE_ARRAY], size, 1, 6),
            _ => return Err(format!("the test device has no images like {image:?}")),
        };
        Ok(Self {
            usage: if image.storage { vk::ImageUsageFlags::STORAGE } else { vk::ImageUsageFlags::SAMPLED },
            view: views[usize::from(image.arrayed)],
            extent: vk::Extent3D { width: size, height, depth },
            layers: faces * if image.arrayed { size } else { 1 },
            format,
            channel,
            channels,
            ..Self::target(image.texel, size)
        })
    }

    fn width(&self) -> usize {
        [4, 2, 1][self.channel as usize]
    }

    /// The caller's texels in the image's format. Those that are missing are zero.
    pub fn encode(&self, texels: &[u8]) -> Vec<u8> {
        let words = texels.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
        let stored =
            words.enumerate().filter(|(index, _)| index % 4 < self.channels).map(|(_, bits)| match self.channel {
                Channel::Word => bits,
                Channel::Half => Scalar::F16.encode(f32::from_bits(bits).into()) as u32,
                Channel::Unorm8 => (f32::from_bits(bits).clamp(0.0, 1.0) * 255.0).round() as u32,
            });
        let mut bytes: Vec<u8> = stored.flat_map(|bits| bits.to_le_bytes().into_iter().take(self.width())).collect();
        let vk::Extent3D { width, height, depth } = self.extent;
        bytes.resize((width * height * depth * self.layers) as usize * self.channels * self.width(), 0);
        bytes
    }

    /// The image's texels as the caller sees them. A missing channel is 0, or 1 for alpha.
    pub fn decode(&self, bytes: &[u8]) -> Vec<u8> {
        let missing = [0, 0, 0, if self.is_float { 1f32.to_bits() } else { 1 }];
        let channel = |stored: &[u8]| {
            let bits = stored.iter().rev().fold(0, |bits, &byte| bits << 8 | u32::from(byte));
            match self.channel {
                Channel::Word => bits,
                Channel::Half => (Scalar::F16.decode(bits.into()) as f32).to_bits(),
                Channel::Unorm8 => (bits as f32 / 255.0).to_bits(),
            }
        };
        let texels = bytes.chunks(self.channels * self.width());
        let words = texels
            .flat_map(|texel| texel.chunks(self.width()).map(channel).chain(missing[self.channels..].iter().copied()));
        words.flat_map(u32::to_le_bytes).collect()
    }

    /// The copy between the whole image and a buffer.
    pub fn whole(&self) -> [vk::BufferImageCopy; 1] {
        let layers =
            vk::ImageSubresourceLayers::default().aspect_mask(vk::ImageAspectFlags::COLOR).layer_count(self.layers);
        [vk::BufferImageCopy::default().image_subresource(layers).image_extent(self.extent)]
    }

    /// Makes the image, in the general layout, with the contents of `staging`.
    pub fn create(&self, session: &mut Session, staging: Buffer) -> Checked<(vk::Image, vk::ImageView)> {
        use vk::{ImageCreateFlags, ImageType, ImageUsageFlags, ImageViewType as View};
        let (ty, flags) = match self.view {
            View::TYPE_1D | View::TYPE_1D_ARRAY => (ImageType::TYPE_1D, ImageCreateFlags::empty()),
            View::TYPE_3D => (ImageType::TYPE_3D, ImageCreateFlags::empty()),
            View::CUBE | View::CUBE_ARRAY => (ImageType::TYPE_2D, ImageCreateFlags::CUBE_COMPATIBLE),
            _ => (ImageType::TYPE_2D, ImageCreateFlags::empty()),
        };
        let info = vk::ImageCreateInfo::default().flags(flags).image_type(ty).format(self.format).extent(self.extent);
        let info = info.mip_levels(1).array_layers(self.layers).samples(vk::SampleCountFlags::TYPE_1);
        let info = info.usage(self.usage | ImageUsageFlags::TRANSFER_SRC | ImageUsageFlags::TRANSFER_DST);
        let (device, general) = (session.device, vk::ImageLayout::GENERAL);
        let image = session.own(unsafe { device.create_image(&info, None) }, Device::destroy_image)?;
        let memory = session.allocate(unsafe { device.get_image_memory_requirements(image) }, Default::default())?;
        check(unsafe { device.bind_image_memory(image, memory, 0) })?;

        let range = vk::ImageSubresourceRange::default().aspect_mask(vk::ImageAspectFlags::COLOR);
        let range = range.level_count(1).layer_count(self.layers);
        session.barrier(&[vk::ImageMemoryBarrier::default().image(image).new_layout(general).subresource_range(range)]);
        unsafe { device.cmd_copy_buffer_to_image(session.commands, staging.handle, image, general, &self.whole()) };
        let info = vk::ImageViewCreateInfo::default().image(image).view_type(self.view).format(self.format);
        let view = unsafe { device.create_image_view(&info.subresource_range(range), None) };
        Ok((image, session.own(view, Device::destroy_image_view)?))
    }
}
