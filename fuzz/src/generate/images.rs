//! Samples and derivatives, and the texels of a storage image.

use shirr::ir::spirv::ImageOperands;
use shirr::ir::{Algebra, Derivative, Op, Type, TypeData, Value};

use super::Generator;
use super::interface::{IMAGE_SIZE, OWN_TEXELS};

impl Generator<'_, '_> {
    /// Reads or writes one of the invocation's own texels, or reads it before and after a write to one.
    pub(super) fn touch_texel(&mut self) {
        let (image, at, texel) = (self.load_part("image", &[]), self.own_texel(), Type::U32.with_lanes(4));
        for &op in self.choices.pick(&[
            &[Op::ImageRead][..],
            &[Op::ImageWrite],
            &[Op::ImageRead, Op::ImageWrite, Op::ImageRead],
        ]) {
            if op == Op::ImageRead {
                let read = self.out.apply(op, texel, 0, &[image, at]);
                self.offer(read, false);
            } else {
                let args = [image, self.own_texel(), self.value(texel)];
                self.out.statement(op, 0, &args);
            }
        }
    }

    fn own_texel(&mut self) -> Value {
        let args = [self.scaffold("texels", Op::IMul, self.id, OWN_TEXELS), self.index(OWN_TEXELS)];
        let index = self.out.op(Op::IAdd, &args);
        self.named("texel", index);
        let axes = [("x", Op::URem), ("y", Op::UDiv)].map(|(name, op)| self.scaffold(name, op, index, IMAGE_SIZE));
        let coordinate = self.out.construct(Type::U32.with_lanes(2), &axes);
        self.named("coordinate", coordinate)
    }

    /// A derivative or a sample. Only an explicit level is defined where the quad may have parted.
    pub(super) fn sample(&mut self) -> Value {
        let coordinate = self.value(Type::F32.with_lanes(2));
        if self.is_uniform && self.choices.one_in(2) {
            let kind = self.choices.pick(Derivative::ALL).0;
            return self.out.apply(Op::Derivative, self.out.type_of(coordinate), kind as u32, &[coordinate]);
        }
        let level = self.value(Type::F32);
        let handles = ["texture", "sampler"].map(|name| self.load_part(name, &[]));
        let ty = self.out.module.types.intern(TypeData::SampledImage(self.out.body[handles[0]].ty));
        let texture = self.out.apply(Op::Combine, ty, 0, &handles);
        let (op, mask) =
            if self.is_uniform { (Op::Sample, ImageOperands::BIAS) } else { (Op::SampleLod, ImageOperands::LOD) };
        self.out.apply(op, Type::F32.with_lanes(4), mask.bits(), &[texture, coordinate, level])
    }
}
