//! Neighbouring loads and stores as vector ones, and loads narrowed to the lanes that are used.
//!
//! Within a stretch of straight-line code, loads join the first of their group and stores the last.

use std::ops::Range;

use shirr_ir::spirv::{MemoryAccess, StorageClass};
use shirr_ir::{Algebra, Body, Copier, Effect, MemoryFields, Module, Op, Scalar, Type, Value};
use shirr_rewrite::{Footprint, Memory};
use smallvec::SmallVec;

use super::Target;
use super::address::constant_term;

/// How many later accesses are considered for each group.
const WINDOW: usize = 32;

/// Merges and narrows the loads and stores of a legalized module.
pub fn merge_accesses(module: &mut Module, target: &dyn Target) {
    let memory = Memory::new(module);
    for function in module.live_functions() {
        let plan = Plan::new(module, &memory, &module.functions[function].body, target);
        if !plan.pieces.is_empty() {
            module.rebuild(function, |copier| plan.carry_out(copier));
        }
    }
}

/// The part of a byte offset that is not constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Dynamic {
    None,
    Value(Value),
    Product(Value, Value),
}

/// A load or store that need not be performed as written. Only one of numbers through an `offset` is ever free.
#[derive(Clone, Copy, Debug)]
struct Access {
    inst: Value,
    /// Where it will be performed.
    position: Value,
    is_store: bool,
    /// Whether it may still join a group.
    is_free: bool,
    space: StorageClass,
    footprint: Footprint,
    root: Value,
    bytes: Value,
    dynamic: Dynamic,
    start: i64,
    scalar: Scalar,
    lanes: u32,
    alignment: u32,
    /// Its [`MemoryFields`], less the alignment.
    fields: u32,
}

impl Access {
    fn read(module: &Module, memory: &Memory, body: &Body, inst: Value) -> Option<Self> {
        let (args, fields) = (body.args(inst), MemoryFields(body[inst].imm));
        let (space, ty) =
            module.types.pointee(module.type_of(body, args[0])).filter(|_| !fields.must_be_performed())?;
        let offset = body.matches(args[0], Op::Offset).filter(|_| ty.is_numeric());
        let (root, bytes) = offset.map_or((args[0], Value::NONE), |offset| (offset[0], offset[1]));
        let (dynamic, start) =
            if offset.is_some() { split_offset(module, body, bytes) } else { (Dynamic::Value(inst), 0) };
        let footprint = memory.target(module, body, root).footprint;
        let scalar = ty.signless().scalar().unwrap_or(Scalar::U64);
        Some(Self {
            inst,
            position: inst,
            is_store: body[inst].op == Op::Store,
            is_free: offset.is_some(),
            space,
            footprint,
            root,
            bytes,
            dynamic,
            start,
            scalar,
            lanes: ty.lanes(),
            alignment: fields.alignment().unwrap_or(scalar.bytes()),
            fields: fields.0 & !MemoryFields::new(MemoryAccess::NONE, Some(1 << 31)).0,
        })
    }

    fn lane_start(&self, lane: u32) -> i64 {
        self.start + i64::from(lane * self.scalar.bytes())
    }

    fn has_base_of(&self, other: &Self) -> bool {
        self.root == other.root && self.dynamic == other.dynamic
    }

    fn can_join(&self, first: &Self) -> bool {
        let kind = |access: &Self| (access.is_store, access.scalar.bits(), access.fields);
        self.is_free && self.has_base_of(first) && kind(self) == kind(first)
    }

    /// Whether the two must stay in order.
    fn conflicts(&self, other: &Self) -> bool {
        if !(self.is_store || other.is_store) || (self.fields | other.fields) & MemoryFields::READ_ONLY != 0 {
            return false;
        }
        if self.has_base_of(other) {
            return self.start < other.lane_start(other.lanes) && other.start < self.lane_start(self.lanes);
        }
        self.footprint & other.footprint != 0
    }
}

fn split_offset(module: &Module, body: &Body, bytes: Value) -> (Dynamic, i64) {
    let known = |value| Some(module.type_of(body, value).scalar()?.sign_extend(module.known(value)?));
    let (rest, constant) = constant_term(module, body, bytes).unwrap_or((bytes, 0));
    let split = match (body.op_of(rest), known(rest)) {
        (_, Some(whole)) => (Dynamic::None, whole.wrapping_add(constant)),
        (Some(Op::IMul), _) => (Dynamic::Product(body.args(rest)[0], body.args(rest)[1]), constant),
        (Some(Op::IMad), _) if let Some(term) = known(body.args(rest)[2]) => {
            (Dynamic::Product(body.args(rest)[0], body.args(rest)[1]), term.wrapping_add(constant))
        }
        _ => (Dynamic::Value(rest), constant),
    };
    // Far from zero, a sum of offsets might wrap.
    if split.1.unsigned_abs() < 1 << 30 { split } else { (Dynamic::Value(bytes), 0) }
}

/// One lane of an old access.
#[derive(Clone, Copy, Debug)]
struct Cell {
    start: i64,
    inst: Value,
    lane: u32,
    is_needed: bool,
}

/// A new load or store.
#[derive(Debug)]
struct Piece {
    /// The old access whose place it takes.
    anchor: Access,
    /// An old offset that is the one wanted, and is computed in time.
    bytes: Option<Value>,
    start: i64,
    ty: Type,
    alignment: u32,
    cells: Range<usize>,
}

#[derive(Debug, Default)]
struct Plan {
    pieces: Vec<Piece>,
    cells: Vec<Cell>,
    /// For each load, a bit for each lane that is extracted, and [`Plan::WHOLE`] for any other use.
    demands: Vec<u8>,
    replaced: Vec<Value>,
}

impl Plan {
    const WHOLE: u8 = 1 << 7;

    fn new(module: &Module, memory: &Memory, body: &Body, target: &dyn Target) -> Self {
        let mut plan = Self { demands: vec![0; body.len()], ..Self::default() };
        for (value, inst) in body.values().zip(body.insts()) {
            let demand = if inst.op == Op::Extract { 1 << inst.imm.min(4) } else { Self::WHOLE };
            body.args(value).iter().filter(|arg| arg.is_local()).for_each(|arg| plan.demands[arg.index()] |= demand);
        }
        let mut stretch = Vec::new();
        for (value, inst) in body.values().zip(body.insts()) {
            let is_access = matches!(inst.op, Op::Load | Op::Store);
            if let Some(access) = is_access.then(|| Access::read(module, memory, body, value)).flatten() {
                let is_used_whole = inst.ty.is_vector() && plan.demands[value.index()] & Self::WHOLE != 0;
                stretch.push(Access { is_free: access.is_free && !is_used_whole, ..access });
            } else if !stretch.is_empty() && ends_stretch(inst.op) {
                plan.group(target, &mut stretch, false);
                stretch.sort_by_key(|access| access.position);
                plan.group(target, &mut stretch, true);
                stretch.clear();
            }
        }
        plan.pieces.sort_by_key(|piece| piece.anchor.inst);
        plan
    }

    /// Groups the loads, or the stores, of a stretch.
    fn group(&mut self, target: &dyn Target, stretch: &mut [Access], stores: bool) {
        for first in 0..stretch.len() {
            let leader = stretch[first];
            if !leader.is_free || leader.is_store != stores {
                continue;
            }
            let mut members = SmallVec::<usize, 8>::from([first]);
            for next in (first + 1..stretch.len()).take(WINDOW) {
                let conflicts = |other: &Access| other.conflicts(&stretch[next]);
                if stores && members.iter().any(|&member| conflicts(&stretch[member])) {
                    break;
                }
                if stretch[next].can_join(&leader) && (stores || !stretch[first..next].iter().any(conflicts)) {
                    members.push(next);
                }
            }
            if members.len() > 1 || (!stores && leader.lanes > 1) {
                let group: SmallVec<Access, 8> = members.iter().map(|&member| stretch[member]).collect();
                members.iter().for_each(|&member| stretch[member].is_free = false);
                self.cut(&group, target);
                // A load may now be performed as early as the leader, which the stores must allow for.
                members.iter().filter(|_| !stores).for_each(|&member| stretch[member].position = leader.inst);
            }
        }
    }

    /// Covers the needed lanes of a group with as few accesses as it can, unless that changes nothing.
    fn cut(&mut self, group: &[Access], target: &dyn Target) {
        let (first_cell, first_piece) = (self.cells.len(), self.pieces.len());
        for access in group {
            let demand = if access.is_store || access.lanes == 1 { 0xf } else { self.demands[access.inst.index()] };
            let cell = |lane| Cell {
                start: access.lane_start(lane),
                inst: access.inst,
                lane,
                is_needed: demand >> lane & 1 == 1,
            };
            self.cells.extend((0..access.lanes).map(cell));
        }
        self.cells[first_cell..].sort_by_key(|cell| cell.start);
        let mut done = first_cell;
        while let Some(needed) = (done..self.cells.len()).find(|&cell| self.cells[cell].is_needed) {
            let piece = self.best_piece(group, done, needed, target);
            done = piece.cells.end;
            self.pieces.push(piece);
        }
        let new = &self.pieces[first_piece..];
        let lanes =
            (new.iter().map(|piece| piece.ty.lanes()).sum::<u32>(), group.iter().map(|access| access.lanes).sum());
        if (new.len(), lanes.0) < (group.len(), lanes.1) {
            self.replaced.extend(group.iter().map(|access| access.inst));
        } else {
            self.pieces.truncate(first_piece);
            self.cells.truncate(first_cell);
        }
    }

    /// The access that covers cell `needed` and the most other needed cells, and none before cell `done`.
    fn best_piece(&self, group: &[Access], done: usize, needed: usize, target: &dyn Target) -> Piece {
        let (cells, Access { space, is_store, .. }) = (&self.cells, group[0]);
        let owner = |cell: usize| group.iter().find(|access| access.inst == cells[cell].inst).unwrap_or(&group[0]);
        let (scalar, width) = (owner(needed).scalar, i64::from(group[0].scalar.bytes()));
        let alignment = |start: i64| {
            let proved = |access: &Access| 1 << ((start - access.start) as u32 | access.alignment).trailing_zeros();
            group.iter().map(proved).fold(scalar.bytes(), u32::max)
        };
        let mut best = (0, needed..needed + 1, 1);
        for first in (done.max(needed.saturating_sub(3))..=needed).rev() {
            let (start, mut end, mut covered) = (cells[first].start, first, 0);
            for lanes in 1..=4 {
                let (lane_start, before) = (start + i64::from(lanes - 1) * width, end);
                while cells.get(end).is_some_and(|cell| cell.start == lane_start) {
                    (covered, end) = (covered + u32::from(cells[end].is_needed), end + 1);
                }
                // A load may read through a gap, but neither end may reach past what was accessed.
                if end == before && is_store {
                    break;
                }
                let is_legal = || lanes == 1 || target.can_access(space, Type::vector(scalar, lanes), alignment(start));
                if end > before.max(needed) && covered > best.0 && is_legal() {
                    best = (covered, first..end, lanes);
                }
            }
        }
        let (_, range, lanes) = best;
        let start = cells[range.start].start;
        let owners = range.clone().map(owner);
        let anchor =
            if is_store { owners.max_by_key(|access| access.inst) } else { owners.min_by_key(|access| access.inst) };
        let anchor = *anchor.unwrap_or(&group[0]);
        let in_time =
            |access: &&Access| access.start == start && (!access.bytes.is_local() || access.bytes < anchor.inst);
        let bytes = group.iter().find(in_time).map(|access| access.bytes);
        Piece { anchor, bytes, start, ty: Type::vector(scalar, lanes), alignment: alignment(start), cells: range }
    }

    /// Which old instructions the new body does without.
    fn dropped(&self, body: &Body) -> Vec<bool> {
        let (mut uses, mut dropped) = (body.use_counts(), vec![false; body.len()]);
        let mut keep = |value: Value| uses.get_mut(value.index()).map(|count| *count += 1);
        for piece in &self.pieces {
            keep(piece.anchor.root);
            keep(piece.bytes.unwrap_or(piece.anchor.bytes));
            for cell in self.cells[piece.cells.clone()].iter().filter(|_| piece.anchor.is_store) {
                let value = body.args(cell.inst)[1];
                keep(constructed_lane(body, value, cell.lane).unwrap_or(value));
            }
        }
        let mut pending = self.replaced.clone();
        while let Some(value) = pending.pop() {
            dropped[value.index()] = true;
            for &arg in body.args(value).iter().filter(|arg| arg.is_local()) {
                uses[arg.index()] -= 1;
                if uses[arg.index()] == 0 && body[arg].op.effect() == Effect::Speculatable {
                    pending.push(arg);
                }
            }
        }
        dropped
    }

    fn carry_out(&self, out: &mut Copier) {
        let (old, mut pieces) = (out.old, self.pieces.iter().peekable());
        let dropped = self.dropped(old);
        // For each replaced load of a vector, where its lanes start in `lanes`.
        let (mut first_lane, mut lanes) = (vec![0u32; old.len()], Vec::new());
        for &load in self.replaced.iter().filter(|&&inst| old[inst].ty.is_vector()) {
            first_lane[load.index()] = lanes.len() as u32;
            lanes.extend([Value::NONE; 4]);
        }
        for value in old.values() {
            while let Some(piece) = pieces.next_if(|piece| piece.anchor.inst == value) {
                out.stand_in_for(value);
                self.perform(out, piece, |out, cell, new| match old[cell.inst].ty.is_vector() {
                    true => lanes[(first_lane[cell.inst.index()] + cell.lane) as usize] = new,
                    false => out.set(cell.inst, new),
                });
            }
            match old.matches(value, Op::Extract) {
                _ if dropped[value.index()] => {}
                Some(&[load]) if dropped.get(load.index()) == Some(&true) => {
                    out.set(value, lanes[(first_lane[load.index()] + old[value].imm) as usize]);
                }
                _ => _ = out.copy(value),
            }
        }
    }

    /// Writes a piece, and tells `loaded` what each needed cell of a load has become.
    fn perform(&self, out: &mut Copier, piece: &Piece, mut loaded: impl FnMut(&mut Copier, &Cell, Value)) {
        let (Piece { anchor, ty, .. }, old) = (piece, out.old);
        let bytes = piece.bytes.map(|bytes| out.get(bytes)).unwrap_or_else(|| {
            let bytes = out.get(anchor.bytes);
            let offset_type = out.type_of(bytes);
            let (op, term) =
                if bytes.is_local() { (Some(Op::IAdd), piece.start - anchor.start) } else { (None, piece.start) };
            let term = out.bits(offset_type, term as u64);
            op.map_or(term, |op| out.op(op, &[bytes, term]))
        });
        let (pointer, root) = (out.module.types.pointer(anchor.space, *ty), out.get(anchor.root));
        let pointer = out.push(Op::Offset, pointer, 0, &[root, bytes]);
        let fields = anchor.fields | MemoryFields::new(MemoryAccess::NONE, Some(piece.alignment)).0;
        let cells = self.cells[piece.cells.clone()].iter().filter(|cell| cell.is_needed);
        let cast = |out: &mut Copier, value: Value, to: Type| {
            if out.type_of(value) == to { value } else { out.push(Op::Bitcast, to, 0, &[value]) }
        };
        if anchor.is_store {
            let lane = |cell: &Cell| {
                let whole = old.args(cell.inst)[1];
                let lane = stored_lane(out, whole, cell.lane);
                cast(out, lane, ty.element())
            };
            let lanes: SmallVec<Value, 4> = cells.map(lane).collect();
            let value = out.construct(*ty, &lanes);
            out.statement(Op::Store, fields, &[pointer, value]);
            return;
        }
        let load = out.push(Op::Load, *ty, fields, &[pointer]);
        for cell in cells {
            let lane = out.lane(load, (cell.start - piece.start) as u32 / anchor.scalar.bytes());
            let lane = cast(out, lane, old[cell.inst].ty.element());
            loaded(out, cell, lane);
        }
    }
}

/// Whether no [`Access`] may move across an instruction that is not one itself.
fn ends_stretch(op: Op) -> bool {
    // The last two may read what a store to a buffer wrote.
    !op.is_removable() || matches!(op, Op::Load | Op::MachineConvergent | Op::ImageRead)
}

/// The operand that gives a lane of a vector, if a `construct` of scalars made it.
fn constructed_lane(body: &Body, vector: Value, lane: u32) -> Option<Value> {
    let parts = body.matches(vector, Op::Construct).filter(|parts| parts.len() == body[vector].ty.lanes() as usize)?;
    Some(parts[lane as usize])
}

/// The new value of one lane of what an old store stored.
fn stored_lane(out: &mut Copier, whole: Value, lane: u32) -> Value {
    if let Some(part) = constructed_lane(out.old, whole, lane) {
        return out.get(part);
    }
    let whole = out.get(whole);
    let ty = out.type_of(whole);
    let constant = whole.as_const().filter(|_| ty.is_vector());
    let part = constant.and_then(|id| out.module.constants.part(id, lane, ty.element()));
    part.map_or_else(|| out.lane(whole, lane), Value::from)
}
