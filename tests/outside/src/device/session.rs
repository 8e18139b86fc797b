//! The device, which is opened once, and the objects of one run on it.

use std::sync::{LazyLock, Mutex, PoisonError};

use ash::prelude::VkResult;
use ash::{Device, Entry, vk};

use crate::Checked;

/// No buffer is smaller than this, so that an empty one can be bound.
const MIN_BUFFER: usize = 16;

struct Gpu {
    _library: Entry,
    device: Device,
    queue: Mutex<vk::Queue>,
    memory: vk::PhysicalDeviceMemoryProperties,
    subgroup_size: u32,
}

static GPU: LazyLock<Checked<Gpu>> = LazyLock::new(|| {
    unsafe { open() }.map_err(|why| format!("no Vulkan 1.3 device ({why}); tests/outside/run installs one"))
});

/// Opens the first device with every feature and extension that it has.
unsafe fn open() -> Result<Gpu, Box<dyn std::error::Error>> {
    unsafe {
        let library = Entry::load()?;
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let instance =
            library.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None)?;
        let physical = *instance.enumerate_physical_devices()?.first().ok_or("the driver lists none")?;
        let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
        instance.get_physical_device_properties2(
            physical,
            &mut vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups),
        );

        let mut of_1_1 = vk::PhysicalDeviceVulkan11Features::default();
        let mut of_1_2 = vk::PhysicalDeviceVulkan12Features::default();
        let mut of_1_3 = vk::PhysicalDeviceVulkan13Features::default();
        let mut float_atomics = vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT::default();
        let features = vk::PhysicalDeviceFeatures2::default().push_next(&mut of_1_1).push_next(&mut of_1_2);
        let mut features = features.push_next(&mut of_1_3).push_next(&mut float_atomics);
        instance.get_physical_device_features2(physical, &mut features);
        let extensions = instance.enumerate_device_extension_properties(physical)?;
        let is_for_shaders = |extension: &&vk::ExtensionProperties| {
            extension.extension_name_as_c_str().is_ok_and(|name| name.to_string_lossy().contains("shader"))
        };
        let names: Vec<_> =
            extensions.iter().filter(is_for_shaders).map(|found| found.extension_name.as_ptr()).collect();
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&names);
        let device = instance.create_device(physical, &info.push_next(&mut features), None)?;
        let (queue, memory) =
            (device.get_device_queue(0, 0).into(), instance.get_physical_device_memory_properties(physical));
        Ok(Gpu { _library: library, device, queue, memory, subgroup_size: subgroups.subgroup_size })
    }
}

/// How many invocations a subgroup of the device has.
pub fn subgroup_size() -> Checked<u32> {
    Ok(GPU.as_ref()?.subgroup_size)
}

pub fn check<T>(outcome: VkResult<T>) -> Checked<T> {
    outcome.map_err(|error| format!("Vulkan: {error:?}"))
}

/// A buffer that the host can reach for as long as its session lives.
#[derive(Clone, Copy)]
pub struct Buffer {
    pub handle: vk::Buffer,
    pub address: u64,
    start: *mut u8,
    length: usize,
}

impl Buffer {
    pub fn read(&self) -> Vec<u8> {
        unsafe { std::slice::from_raw_parts(self.start, self.length) }.to_vec()
    }

    pub fn write(&self, bytes: &[u8]) {
        unsafe { std::slice::from_raw_parts_mut(self.start, self.length) }.copy_from_slice(bytes);
    }
}

type Destroy<T> = unsafe fn(&Device, T, Option<&vk::AllocationCallbacks>);

/// One command buffer, and everything that it uses.
pub struct Session {
    gpu: &'static Gpu,
    pub device: &'static Device,
    pub commands: vk::CommandBuffer,
    cleanups: Vec<Box<dyn FnOnce()>>,
}

impl Session {
    pub fn new() -> Checked<Self> {
        let gpu = GPU.as_ref()?;
        let (device, commands) = (&gpu.device, vk::CommandBuffer::null());
        let mut session = Self { gpu, device, commands, cleanups: Vec::new() };
        let pool = session
            .own(unsafe { device.create_command_pool(&Default::default(), None) }, Device::destroy_command_pool)?;
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        session.commands = check(unsafe { device.allocate_command_buffers(&info) })?[0];
        check(unsafe { device.begin_command_buffer(session.commands, &Default::default()) })?;
        Ok(session)
    }

    /// Keeps a new object until the session ends.
    pub fn own<T: Copy + 'static>(&mut self, made: VkResult<T>, destroy: Destroy<T>) -> Checked<T> {
        let (device, handle) = (self.device, check(made)?);
        self.cleanups.push(Box::new(move || unsafe { destroy(device, handle, None) }));
        Ok(handle)
    }

    pub fn pipeline<E>(&mut self, made: Result<Vec<vk::Pipeline>, (E, vk::Result)>) -> Checked<vk::Pipeline> {
        self.own(made.map(|pipelines| pipelines[0]).map_err(|(_, error)| error), Device::destroy_pipeline)
    }

    pub fn allocate(
        &mut self,
        needs: vk::MemoryRequirements,
        flags: vk::MemoryPropertyFlags,
    ) -> Checked<vk::DeviceMemory> {
        let types = self.gpu.memory.memory_types_as_slice().iter().zip(0..);
        let mut fitting =
            types.filter(|(ty, index)| needs.memory_type_bits >> index & 1 == 1 && ty.property_flags.contains(flags));
        let (_, index) = fitting.next().ok_or("the device has no fitting memory")?;
        let mut addressed = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
        self.own(unsafe { self.device.allocate_memory(&info.push_next(&mut addressed), None) }, Device::free_memory)
    }

    /// A buffer for any use, with these contents.
    pub fn buffer(&mut self, bytes: &[u8]) -> Checked<Buffer> {
        use vk::BufferUsageFlags as Use;
        let usage = Use::STORAGE_BUFFER | Use::UNIFORM_BUFFER | Use::VERTEX_BUFFER | Use::SHADER_DEVICE_ADDRESS;
        let usage =
            usage | Use::TRANSFER_SRC | Use::TRANSFER_DST | Use::UNIFORM_TEXEL_BUFFER | Use::STORAGE_TEXEL_BUFFER;
        let (device, size) = (self.device, bytes.len().max(MIN_BUFFER));
        let info = vk::BufferCreateInfo::default().size(size as u64).usage(usage);
        let handle = self.own(unsafe { device.create_buffer(&info, None) }, Device::destroy_buffer)?;
        let visible = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        let memory = self.allocate(unsafe { device.get_buffer_memory_requirements(handle) }, visible)?;
        let buffer = unsafe {
            check(device.bind_buffer_memory(handle, memory, 0))?;
            let start: *mut u8 = check(device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default()))?.cast();
            start.write_bytes(0, size);
            let address = device.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(handle));
            Buffer { handle, address, start, length: bytes.len() }
        };
        buffer.write(bytes);
        Ok(buffer)
    }

    /// Makes later commands and the host wait for all that came before.
    pub fn barrier(&self, images: &[vk::ImageMemoryBarrier]) {
        let (all, written) = (vk::PipelineStageFlags::ALL_COMMANDS, vk::AccessFlags::MEMORY_WRITE);
        let memory = [vk::MemoryBarrier::default()
            .src_access_mask(written)
            .dst_access_mask(written | vk::AccessFlags::MEMORY_READ)];
        let later = all | vk::PipelineStageFlags::HOST;
        unsafe {
            self.device.cmd_pipeline_barrier(self.commands, all, later, Default::default(), &memory, &[], images)
        };
    }

    /// Runs the commands, and waits for them.
    pub fn submit(&self) -> Checked {
        self.barrier(&[]);
        let (queue, commands) = (self.gpu.queue.lock().unwrap_or_else(PoisonError::into_inner), [self.commands]);
        unsafe {
            check(self.device.end_command_buffer(self.commands))?;
            check(self.device.queue_submit(
                *queue,
                &[vk::SubmitInfo::default().command_buffers(&commands)],
                vk::Fence::null(),
            ))?;
            check(self.device.queue_wait_idle(*queue))
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.cleanups.drain(..).rev().for_each(|cleanup| cleanup());
    }
}
