//! Simplifying the ops that only move data. They take any number of operands, so they are code and not rules.

use egg::Id;
use shirr_ir::{Algebra, Constant, Flags, Kind, Number, Op, Shuffle, Traits, Type};
use smallvec::SmallVec;

use super::graph::Graph;
use super::node::{Args, Node, class_of};

/// How far back a part is traced through inserts and shuffles.
const MAX_STEPS: usize = 32;

/// Where a lane of a vector comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Undefined,
    Known(u64),
    Scalar(Id),
    Lane(Id, u32),
}

impl Graph<'_> {
    /// A simpler class for a node that moves data, or that computes the same thing in every lane.
    pub(super) fn simplify_moves(&mut self, op: Op, node: &Node) -> Option<Id> {
        let index = |at: usize| {
            Some(self[node.args[at]].facts.known()? as u32).filter(|&lane| lane < self[node.args[0]].ty.lanes())
        };
        match op {
            Op::Copy if node.flags.is_empty() => Some(node.args[0]),
            Op::Access => self.simplify_access(node),
            Op::Extract => self.simplify_extract(node),
            Op::ExtractDynamic => index(1).map(|lane| self.make_as(Op::Extract, node.ty, lane, &node.args[..1])),
            Op::InsertDynamic => index(2).map(|lane| self.make_as(Op::Insert, node.ty, lane, &node.args[..2])),
            Op::ImageOf => {
                self.first_as(node.args[0], Op::Combine).map(|args| args[0]).filter(|&id| self[id].ty == node.ty)
            }
            Op::Bitcast | Op::Repack | Op::UConvert | Op::SConvert | Op::FConvert => {
                self.undo_conversion(op, node).or_else(|| self.compute_once(op, node))
            }
            Op::Select => self.simplify_select(node).or_else(|| self.compute_once(op, node)),
            Op::Construct if !node.ty.is_vector() => self.simplify_aggregate(node),
            Op::Construct | Op::Insert | Op::Shuffle if node.ty.is_vector() && self.context.keeps_vectors => {
                self.gather(op, node).or_else(|| self.narrow(op, node))
            }
            _ => self.compute_once(op, node),
        }
    }

    fn is_undefined(&self, id: Id) -> bool {
        self.node(id).as_const().is_some_and(|id| self.module.constants[id] == Constant::Undef)
    }

    fn simplify_access(&mut self, node: &Node) -> Option<Id> {
        if node.args.len() == 1 {
            return Some(node.args[0]).filter(|&base| self[base].ty == node.ty);
        }
        let args: Args = self.first_as(node.args[0], Op::Access)?.iter().chain(&node.args[1..]).copied().collect();
        Some(self.make_as(Op::Access, node.ty, 0, &args))
    }

    /// The value from before a conversion that lost nothing and that `node` reverses.
    fn undo_conversion(&self, op: Op, node: &Node) -> Option<Id> {
        let (middle, original) = (node.args[0], self.first_as(node.args[0], op)?[0]);
        let (there, back) = (self[middle].ty.scalar()?, node.ty.scalar()?);
        let fits = op == Op::UConvert && self[original].facts.max <= there.mask();
        let is_lossless = op == Op::Repack || there.bits() >= back.bits() || fits;
        (is_lossless && self[original].ty == node.ty).then_some(original)
    }

    fn simplify_select(&self, node: &Node) -> Option<Id> {
        let &[condition, yes, no] = &node.args[..] else { return None };
        let condition = self[condition].facts.known();
        condition.map(|bit| if bit == 1 { yes } else { no }).or((yes == no).then_some(yes))
    }

    fn simplify_extract(&mut self, node: &Node) -> Option<Id> {
        let (mut whole, index) = (node.args[0], node.imm);
        if self[whole].ty.is_vector() {
            let source = self.trace(whole, index);
            return (source != Source::Lane(whole, index)).then(|| self.scalar_from(source, node.ty));
        }
        for _ in 0..MAX_STEPS {
            match self.first_as(whole, Op::Insert) {
                Some(&[_, part]) if self.node(whole).imm == index => return Some(part),
                Some(&[older, _]) => whole = older,
                _ => break,
            }
        }
        if let Some(parts) = self.first_as(whole, Op::Construct) {
            return parts.get(index as usize).copied().filter(|&part| self[part].ty == node.ty);
        }
        if let Some(part) = self.node(whole).as_const().and_then(|id| self.module.constants.part(id, index, node.ty)) {
            return Some(self.constant_class(part));
        }
        (whole != node.args[0]).then(|| self.make_as(Op::Extract, node.ty, index, &[whole]))
    }

    /// An aggregate of constants is a constant, and one made of all the parts of another is that one.
    fn simplify_aggregate(&mut self, node: &Node) -> Option<Id> {
        if self.module.part_count(node.ty)? as usize != node.args.len() {
            return None;
        }
        let is_plain =
            |id| matches!(self.module.constants[id], Constant::Scalar(_) | Constant::Composite(_) | Constant::Zero);
        let is_known = |&arg: &Id| self[arg].is_number || self[arg].ty.scalar().is_none();
        let constant = |arg: &Id| self.node(*arg).as_const().filter(|&id| is_plain(id) && is_known(arg));
        if let Some(parts) = node.args.iter().map(constant).collect() {
            let id = self.module.constants.intern(node.ty, Constant::Composite(parts));
            return Some(self.constant_class(id));
        }
        let whole = self.first_as(*node.args.first()?, Op::Extract)?[0];
        let is_part = |(&arg, index)| self.first_as(arg, Op::Extract) == Some(&[whole]) && self.node(arg).imm == index;
        (self[whole].ty == node.ty && node.args.iter().zip(0..).all(is_part)).then_some(whole)
    }

    /// One step back from a lane of a node that moves lanes.
    fn step(&self, op: Op, node: &Node, lane: u32) -> Option<Source> {
        let mut position = match op {
            Op::Splat => return Some(Source::Scalar(node.args[0])),
            Op::Insert if node.imm == lane => return Some(Source::Scalar(node.args[1])),
            Op::Insert | Op::Construct => lane,
            Op::Shuffle => match Shuffle(node.imm).source(lane) {
                Some(source) => source,
                None => return Some(Source::Undefined),
            },
            _ => return None,
        };
        node.args.iter().find_map(|&part| match position.checked_sub(self[part].ty.lanes()) {
            Some(rest) => {
                position = rest;
                None
            }
            None => Some(if self[part].ty.is_scalar() { Source::Scalar(part) } else { Source::Lane(part, position) }),
        })
    }

    /// Where a lane of a vector was computed.
    pub(super) fn trace(&self, vector: Id, lane: u32) -> Source {
        self.follow(Source::Lane(vector, lane))
    }

    fn follow(&self, mut source: Source) -> Source {
        for _ in 0..MAX_STEPS {
            let (id, lane) = match source {
                Source::Scalar(id) => (id, 0),
                Source::Lane(id, lane) => (id, lane),
                _ => break,
            };
            let node = self.node(id);
            source = match node.op() {
                None if self.is_undefined(id) => Source::Undefined,
                None if let Some(number) = self.number(id) => Source::Known(number.bits[lane as usize]),
                Some(op) if node.ty.is_vector() && !node.flags.contains(Flags::NON_UNIFORM) => {
                    match self.step(op, node, lane) {
                        Some(earlier) => earlier,
                        None => break,
                    }
                }
                _ => break,
            };
        }
        source
    }

    fn scalar_from(&mut self, source: Source, ty: Type) -> Id {
        match source {
            Source::Undefined => self.undefined(ty),
            Source::Known(bits) => class_of(self.bits(ty, bits)),
            Source::Scalar(id) => id,
            Source::Lane(vector, lane) => self.make_as(Op::Extract, ty, lane, &[vector]),
        }
    }

    /// Rebuilds a vector straight from where its lanes were computed, if one instruction can do that.
    fn gather(&mut self, op: Op, node: &Node) -> Option<Id> {
        let (ty, element) = (node.ty, node.ty.element());
        let direct = (0..ty.lanes()).map(|lane| Some(self.follow(self.step(op, node, lane)?)));
        let direct = direct.collect::<Option<SmallVec<Source, 4>>>()?;
        let through_extract = |&source: &Source| match source {
            Source::Scalar(id)
                if let Some(&[whole]) = self.first_as(id, Op::Extract)
                    && self[whole].ty.is_vector() =>
            {
                Source::Lane(whole, self.node(id).imm)
            }
            _ => source,
        };
        let sources: SmallVec<Source, 4> = direct.iter().map(through_extract).collect();
        let known = |source: &Source| if let Source::Known(bits) = *source { Some(bits) } else { None };
        let constants = Number { ty, bits: sources.iter().map(|source| known(source).unwrap_or(0)).collect() };
        if sources.iter().all(|source| known(source).is_some()) {
            return Some(class_of(self.constant(&constants)));
        }
        if sources.iter().all(|source| *source == sources[0]) && matches!(direct[0], Source::Scalar(_)) {
            let scalar = self.scalar_from(direct[0], element);
            return Some(self.make_as(Op::Splat, ty, 0, &[scalar]));
        }
        let (op, imm, args) = match self.as_shuffle(&sources, &constants) {
            Some((_, vectors)) if self[vectors[0]].ty == ty && Self::is_identity(&sources, vectors[0]) => {
                return Some(vectors[0]);
            }
            Some((shuffle, vectors)) => (Op::Shuffle, shuffle.0, vectors),
            None => (Op::Construct, 0, self.as_parts(&direct, &sources, element)?),
        };
        let rebuilt = Node::new(op, ty, imm, node.flags, args);
        (rebuilt != *node).then(|| self.insert(rebuilt))
    }

    /// Where only the first lanes of a sum or product are wanted, computes only those. It can then be regrouped together
    /// with what uses them.
    fn narrow(&mut self, op: Op, node: &Node) -> Option<Id> {
        let (whole, lanes) = (node.args[0], node.ty.lanes());
        let is_prefix = op == Op::Shuffle && Shuffle(node.imm) == Shuffle::new((0..lanes).map(Some));
        if !is_prefix || lanes >= self[whole].ty.lanes() || self[whole].uses > 1 || !self.context.is_for_speed {
            return None;
        }
        let inner = self.node(whole);
        let is_arithmetic = matches!(inner.op()?, Op::FAdd | Op::FSub | Op::FMul);
        let mut inner = (is_arithmetic && inner.flags == node.flags).then(|| inner.clone())?;
        for arg in &mut inner.args {
            *arg = self.make_as(op, node.ty, node.imm, &[*arg, *arg]);
        }
        Some(self.insert(Node { ty: node.ty, ..inner }))
    }

    fn is_identity(sources: &[Source], vector: Id) -> bool {
        sources
            .iter()
            .zip(0..)
            .all(|(&source, lane)| source == Source::Lane(vector, lane) || source == Source::Undefined)
    }

    /// The shuffle of at most two vectors, one of them perhaps `constants`, that gives these lanes.
    fn as_shuffle(&mut self, sources: &[Source], constants: &Number) -> Option<(Shuffle, Args)> {
        let mut vectors = Args::new();
        for source in sources {
            match *source {
                Source::Scalar(_) => return None,
                Source::Lane(vector, _) if !vectors.contains(&vector) => vectors.push(vector),
                _ => {}
            }
        }
        let has_constants = sources.iter().any(|source| matches!(source, Source::Known(_)));
        match (vectors.len(), has_constants) {
            (1, true)
                if !Self::is_identity(
                    &sources[..sources.len().min(self[vectors[0]].ty.lanes() as usize)],
                    vectors[0],
                ) =>
            {
                vectors.push(class_of(self.constant(constants)));
            }
            (1, false) => vectors.push(vectors[0]),
            (2, false) => {}
            _ => return None,
        }
        let second = self[vectors[0]].ty.lanes();
        let lanes = sources.iter().zip(0..).map(|(source, position)| match *source {
            Source::Lane(vector, lane) => Some(if vector == vectors[0] { lane } else { second + lane }),
            Source::Known(_) => Some(second + position),
            _ => None,
        });
        Some((Shuffle::new(lanes), vectors))
    }

    /// The scalars and whole vectors that give these lanes, unless a lane would have to be extracted for the purpose.
    fn as_parts(&mut self, direct: &[Source], sources: &[Source], element: Type) -> Option<Args> {
        let whole_vector_at = |graph: &Self, at: usize| match sources[at] {
            Source::Lane(vector, 0) => {
                let run = sources.get(at..at + graph[vector].ty.lanes() as usize)?;
                Self::is_identity(run, vector).then_some(vector)
            }
            _ => None,
        };
        let (mut parts, mut at) = (Args::new(), 0);
        while at < sources.len() {
            parts.push(match whole_vector_at(self, at) {
                Some(vector) => vector,
                None if matches!(direct[at], Source::Lane(..)) => return None,
                None => self.scalar_from(direct[at], element),
            });
            at += self[parts[parts.len() - 1]].ty.lanes() as usize;
        }
        Some(parts)
    }

    /// The scalar that a class has in every lane.
    pub(super) fn splat_of(&mut self, id: Id) -> Option<Id> {
        let class = &self[id];
        match class.facts.known() {
            _ if !class.ty.is_vector() => class.ty.is_scalar().then_some(id),
            Some(bits) if class.is_number => Some(class_of(self.bits(class.ty.element(), bits))),
            _ => self.first_as(id, Op::Splat).map(|args| args[0]),
        }
    }

    /// A lanewise op on splats is a splat of the op on scalars.
    fn compute_once(&mut self, op: Op, node: &Node) -> Option<Id> {
        let is_splat = |&arg: &Id| self.first_as(arg, Op::Splat).is_some();
        if !node.ty.is_vector()
            || !op.is(Traits::LANEWISE)
            || op.info().operands.contains(&Kind::Index)
            || !node.args.iter().any(is_splat)
        {
            return None;
        }
        let scalars = node.args.iter().map(|&arg| self.splat_of(arg)).collect::<Option<Args>>()?;
        let scalar = self.make_as(op, node.ty.element(), node.imm, &scalars);
        Some(self.make_as(Op::Splat, node.ty, 0, &[scalar]))
    }
}
