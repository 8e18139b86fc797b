//! Built-in inputs, from special registers and the block size.

use shirr_ir::spirv::BuiltIn;
use shirr_ir::{Algebra, Op, Result, Type, Value, bail};

use super::Generator;
use super::values::{Lanes, Resource};
use crate::ptx::program::Special;

/// The threads of a warp, which is a subgroup.
pub(super) const WARP: u32 = 32;

impl Generator<'_, '_> {
    /// Loads a built-in, or one lane of it.
    pub(super) fn built_in(&mut self, input: Resource, ty: Type) -> Result<Value> {
        let variable = &self.module.globals[input.global];
        let Some(built_in) = variable.decorations.built_in().filter(|_| variable.ty.is_int()) else {
            bail!(Unsupported, "PTX has no input like `{}`", self.module.name(variable.name));
        };
        let lanes = (0..variable.ty.lanes() as usize).map(|lane| {
            let word = self.built_in_lane(built_in, lane)?;
            Ok(self.resize(word, ty.element(), false))
        });
        let lanes = lanes.collect::<Result<Lanes>>()?;
        let Some(index) = input.index else { return Ok(self.gather(ty, &lanes)) };
        if let Some(&lane) = self.known(index).and_then(|index| lanes.get(index as usize)) {
            return Ok(lane);
        }
        Ok((lanes[1..].iter().zip(1..)).fold(lanes[0], |other, (&lane, position)| {
            let chosen = self.with(Op::IEq, index, position);
            self.op(Op::Select, &[chosen, lane, other])
        }))
    }

    fn built_in_lane(&mut self, built_in: BuiltIn, lane: usize) -> Result<Value> {
        use Special::*;
        let (size, axis) = (self.launch.kernel.block_size, lane % 3);
        let special = match built_in {
            BuiltIn::LocalInvocationId => return Ok(self.thread(axis)),
            BuiltIn::WorkgroupId => [BlockX, BlockY, BlockZ][axis],
            BuiltIn::NumWorkgroups => [GridX, GridY, GridZ][axis],
            BuiltIn::WorkgroupSize => return Ok(self.u32(size[axis])),
            BuiltIn::GlobalInvocationId => {
                let block = self.special([BlockX, BlockY, BlockZ][axis]);
                return Ok(self.step_into(block, axis));
            }
            BuiltIn::LocalInvocationIndex => return Ok(self.thread_index()),
            BuiltIn::SubgroupSize => return Ok(self.u32(WARP)),
            BuiltIn::NumSubgroups => return Ok(self.u32(self.thread_count().div_ceil(WARP))),
            BuiltIn::SubgroupId if self.thread_count() <= WARP => return Ok(self.zero(Type::U32)),
            BuiltIn::SubgroupId => {
                let index = self.thread_index();
                return Ok(self.with(Op::UShr, index, WARP.ilog2().into()));
            }
            BuiltIn::DeviceIndex => return Ok(self.zero(Type::U32)),
            BuiltIn::SubgroupLocalInvocationId => Lane,
            BuiltIn::SubgroupEqMask => LanesEqual,
            BuiltIn::SubgroupGeMask => LanesFrom,
            BuiltIn::SubgroupGtMask => LanesAbove,
            BuiltIn::SubgroupLeMask => LanesUpTo,
            BuiltIn::SubgroupLtMask => LanesBelow,
            _ => bail!(Unsupported, "PTX has no built-in {built_in:?}"),
        };
        Ok(if special >= Lane && lane > 0 { self.zero(Type::U32) } else { self.special(special) })
    }

    pub(super) fn thread_count(&self) -> u32 {
        self.launch.kernel.block_size.iter().product()
    }

    fn thread(&mut self, axis: usize) -> Value {
        match self.launch.kernel.block_size[axis] {
            1 => self.zero(Type::U32),
            _ => self.special([Special::ThreadX, Special::ThreadY, Special::ThreadZ][axis]),
        }
    }

    /// `outer` times the block's size along an axis, plus the thread's position along it.
    fn step_into(&mut self, outer: Value, axis: usize) -> Value {
        let size = self.launch.kernel.block_size[axis];
        match (size, self.known(outer)) {
            (1, _) => outer,
            (_, Some(0)) => self.thread(axis),
            _ => {
                let args = [outer, self.u32(size), self.thread(axis)];
                self.op(Op::IMad, &args)
            }
        }
    }

    /// The thread's position in its block. Each warp is a run of these.
    pub(super) fn thread_index(&mut self) -> Value {
        let z = self.thread(2);
        let row = self.step_into(z, 1);
        self.step_into(row, 0)
    }
}
