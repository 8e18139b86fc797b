//! An executor of PTX text that is as unhelpful as the ISA allows.
//!
//! Each thread runs alone until it must wait, so a missing barrier or a wrong mask shows. Registers, shared and local
//! memory start as junk. An access that is misaligned or out of bounds, a read-only load of something that the launch
//! writes, a deadlock and an unknown instruction are all errors.

mod decode;
mod floats;
mod images;
mod integers;
mod memory;
mod syntax;
mod thread;
mod warp;

use std::time::Duration;

use memory::{Moment, Segment, Space};
use thread::{State, Thread};

use crate::{Argument, Device, Image, Launch, Result, Sampler, fail};

/// What undefined bits hold.
const JUNK: u64 = 0xcdcd_cdcd_cdcd_cdcd;
const BUFFER_ALIGNMENT: usize = 16;
const FIRST_HANDLE: u64 = 0x7e57_0000;

/// Runs kernels on the CPU.
#[derive(Clone, Copy, Debug)]
pub struct Executor {
    /// How many instructions a launch may perform, over all its threads.
    pub budget: u64,
}

impl Default for Executor {
    fn default() -> Self {
        Self { budget: 100_000_000 }
    }
}

/// What the threads of a launch share.
struct Machine<'l> {
    /// The module's variables, then the buffers, then the arrays among the arguments.
    segments: Vec<Segment>,
    /// For each placed buffer, its given addresses and its own first one.
    placed: Vec<(std::ops::Range<u64>, u64)>,
    images: &'l mut [Image],
    /// The image of each object, with its sampler if it is a texture.
    objects: Vec<(usize, Option<Sampler>)>,
    /// Where an access out of bounds goes, if that is allowed.
    nowhere: Option<[u8; 32]>,
    budget: u64,
    now: Moment,
}

impl Machine<'_> {
    fn spend(&mut self) -> Result<()> {
        let Some(left) = self.budget.checked_sub(1) else { fail!(Exhausted, "the kernel does not finish in time") };
        self.budget = left;
        Ok(())
    }

    fn allocate(&mut self, bytes: Vec<u8>) -> u64 {
        self.segments.push(Segment::new(Space::Global, BUFFER_ALIGNMENT, bytes));
        Space::Global.address(self.segments.len() - 1, BUFFER_ALIGNMENT)
    }

    fn pass(&mut self, argument: &Argument, buffers: &[u64]) -> Vec<u8> {
        let mut object = |image, sampler| {
            self.objects.push((image, sampler));
            FIRST_HANDLE + self.objects.len() as u64 - 1
        };
        let word = match argument {
            Argument::Bytes(bytes) => return bytes.clone(),
            Argument::Buffer(index) => buffers[*index],
            Argument::Surface(image) => object(*image, None),
            Argument::Texture(image, sampler) => object(*image, Some(*sampler)),
            Argument::Array(elements) => {
                let bytes = elements.iter().flat_map(|element| self.pass(element, buffers)).collect();
                self.allocate(bytes)
            }
        };
        word.to_le_bytes().into()
    }

    fn object(&self, handle: u64, is_texture: bool) -> Result<(usize, Sampler)> {
        match self.objects.get(handle.wrapping_sub(FIRST_HANDLE) as usize) {
            Some(&(image, sampler)) if sampler.is_some() == is_texture => Ok((image, sampler.unwrap_or_default())),
            _ => fail!(Bounds, "{handle:#x} is no {} object", if is_texture { "texture" } else { "surface" }),
        }
    }

    /// Runs the threads of one block to their end.
    fn run_block(&mut self, block: &mut [Thread], text: &str) -> Result<()> {
        self.now.block_start = self.now.time;
        loop {
            let mut is_moving = false;
            for (warp, first) in block.chunks_mut(32).zip((0..).step_by(32)) {
                for (thread, index) in warp.iter_mut().zip(first..).filter(|pair| pair.0.state == State::Ready) {
                    self.now.thread = index;
                    thread.run(self).map_err(|error| error.on_line(thread.line, text))?;
                    is_moving |= thread.state == State::Ready;
                }
                is_moving |= warp::meet(warp)?;
            }
            self.now.time += u32::from(!is_moving);
            if !is_moving && !warp::pass_barrier(block)? {
                return Ok(());
            }
        }
    }
}

/// Every point of a box, with x changing fastest.
fn points([x, y, z]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..x * y * z).map(move |index| [index % x, index / x % y, index / x / y])
}

impl Device for Executor {
    fn run(&self, ptx: &str, launch: &mut Launch) -> Result<Option<Duration>> {
        let module = syntax::parse(ptx)?;
        let Launch { kernel, grid, block, .. } = launch;
        let Some(kernel) = module.functions.iter().find(|function| function.name == *kernel) else {
            fail!(Text, "there is no kernel `{kernel}`")
        };
        if kernel.block_size.is_some_and(|required| required != *block) {
            fail!(Fault, "the kernel cannot run in blocks of {block:?}");
        }
        let mut machine = Machine {
            segments: module.variables.iter().map(Segment::of).collect(),
            placed: Vec::new(),
            images: &mut launch.images,
            objects: Vec::new(),
            nowhere: launch.strays.then_some([0; 32]),
            budget: self.budget,
            now: Moment::default(),
        };
        let buffers: Vec<u64> = launch.buffers.iter().map(|bytes| machine.allocate(bytes.clone())).collect();
        let place =
            |&(index, start): &(usize, u64)| (start..start + launch.buffers[index].len() as u64, buffers[index]);
        machine.placed = launch.placed.iter().map(place).collect();
        let arguments: Vec<_> = launch.arguments.iter().map(|argument| machine.pass(argument, &buffers)).collect();
        for block_index in points(*grid) {
            let variables = machine.segments.iter_mut().zip(&module.variables);
            variables.filter(|pair| pair.1.space == Space::Shared).for_each(|(old, shared)| *old = Segment::of(shared));
            let threads = points(*block).zip(0..).map(|(index, flat): (_, u32)| {
                Thread::new(&module, kernel, &arguments, [index, *block, block_index, *grid], flat % 32)
            });
            machine.run_block(&mut threads.collect::<Result<Vec<_>>>()?, ptx)?;
        }
        launch.has_race = machine.segments.iter().any(|segment| segment.has_race);
        let results = machine.segments.into_iter().skip(module.variables.len());
        launch.buffers.iter_mut().zip(results).for_each(|(buffer, segment)| *buffer = segment.bytes);
        Ok(None)
    }
}
