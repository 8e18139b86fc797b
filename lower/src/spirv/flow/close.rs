//! What happens to the edges inside a construct when it closes.

use hashbrown::HashMap;
use shirr_ir::{Constant, Flags, MAX_ARGS, Op, Result, Scalar, Type, Value, bail};
use smallvec::SmallVec;

use super::graph::{Cursor, Port, Role};
use super::{Args, Edge, Flow, Frame, Kind, Target};
use crate::spirv::{Branch, Label};

/// How many selections may stay open past their `if`. Each costs a phi for every result, and a level of nesting.
const MAX_KEPT_OPEN: usize = 16;
const MAX_KEPT_OPEN_COMPACT: usize = 1;

type Edges = SmallVec<Edge, 2>;

impl Flow<'_> {
    /// Handles the `end` of a region, and goes on after it.
    pub(super) fn end(&mut self, region: Value) -> Result<()> {
        let depth = self.depth_of(region);
        if self.compact && self.frames[depth].kind == Kind::Plain && self.is_cheaper_as_latch(depth) {
            self.frames[depth].kind = Kind::Latch;
        }
        while self.frames.len() > depth + 1 {
            if self.keep_open(depth) {
                return Ok(());
            }
            self.close_above(self.frames.len() - 1)?;
        }
        match self.frames[depth].kind {
            Kind::Loop => self.close_loop(depth),
            Kind::Switch => self.close_switch(depth),
            kind => {
                let mut edges = self.take_edges(depth, |_, edge| edge.target.depth == depth);
                if kind == Kind::Latch {
                    let latch = self.join(&mut edges, Role::Pinned)?;
                    let args = self.phis(latch, &edges, Target { depth, restarts: false });
                    self.merge_of(depth - 1).latch = Some(latch);
                    self.graph.cursor = Cursor::In(latch);
                    self.go_on(region, args);
                } else if let Some(edge) = edges.pop() {
                    debug_assert!(edges.is_empty(), "selections join their paths");
                    self.follow(region, edge);
                }
                self.pop_frame()
            }
        }
    }

    /// Whether paths are about to meet at a merge block whose only job would be to branch to the continue target.
    fn is_cheaper_as_latch(&self, depth: usize) -> bool {
        let inside = &self.edges[self.frames[depth].first_edge..];
        inside.iter().filter(|edge| edge.target.depth == depth).count() > 1 && self.can_be_latch(depth)
    }

    fn follow(&mut self, region: Value, edge: Edge) {
        self.graph.cursor = Cursor::On(edge.port);
        self.go_on(region, edge.args);
    }

    fn merge_of(&mut self, depth: usize) -> &mut crate::spirv::Merge {
        self.graph.block(self.frames[depth].header).merge.as_mut().expect("the header of a construct")
    }

    /// Removes the chosen ones among the edges that start inside the frame at `depth`.
    fn take_edges(&mut self, depth: usize, chosen: impl Fn(&[Frame], &Edge) -> bool) -> Edges {
        let frames = &self.frames;
        self.edges.extract_if(frames[depth].first_edge.., |edge| chosen(frames, edge)).collect()
    }

    /// A test for the edges that cannot pass a selection or switch at `depth`.
    fn stuck_at(&self, depth: usize, kind: Kind) -> impl Fn(&[Frame], &Edge) -> bool + use<> {
        let can_break =
            |frame: &Frame| frame.kind == Kind::Loop || (frame.kind == Kind::Switch && kind != Kind::Switch);
        let nearest = self.frames[..depth].iter().rposition(can_break);
        move |frames, edge| Some(edge.target.depth) > nearest && frames[edge.target.depth].kind != Kind::Latch
    }

    /// Of the regions that edges stuck in the innermost selection want to leave, the second from the inside.
    fn second_target(&self) -> Option<usize> {
        let top = self.frames.len() - 1;
        let is_stuck = self.stuck_at(top, Kind::Selection);
        let stuck = self.edges[self.frames[top].first_edge..].iter().filter(|edge| is_stuck(&self.frames, edge));
        let depths = stuck.map(|edge| edge.target.depth);
        let first = depths.clone().max()?;
        depths.filter(|&depth| depth < first).max()
    }

    fn may_nest_deeper(&self) -> bool {
        let kept = self.frames.iter().filter(|frame| frame.kept_open.is_some()).count();
        kept < if self.compact { MAX_KEPT_OPEN_COMPACT } else { MAX_KEPT_OPEN }
    }

    /// Ends the region at `depth` without closing the innermost selection, if that selection would otherwise have to
    /// tell paths apart and at most one of them goes on here.
    fn keep_open(&mut self, depth: usize) -> bool {
        let top = self.frames.len() - 1;
        let frame = self.frames[top];
        if self.frames[depth].kind != Kind::Plain || frame.kind != Kind::Selection || self.second_target().is_none() {
            return false;
        }
        let mut own =
            (self.frames[depth].first_edge..self.edges.len()).filter(|&at| self.edges[at].target.depth == depth);
        match (own.next(), own.next()) {
            (None, _) => true,
            (Some(at), None) if at >= frame.first_edge && (frame.kept_open.is_some() || self.may_nest_deeper()) => {
                let edge = self.edges.remove(at);
                self.frames[top].kept_open = Some(self.arm_of(&frame, edge.port));
                self.follow(self.frames[depth].region, edge);
                true
            }
            _ => false,
        }
    }

    /// The slot of a selection's header through which `port` is reached.
    fn arm_of(&self, frame: &Frame, mut port: Port) -> usize {
        while port.block != frame.header {
            port = self.graph.entrances[port.block as usize];
        }
        port.slot as usize
    }

    /// Lets edges break out of the plain region at `depth`.
    fn make_breakable(&mut self, depth: usize) {
        if self.can_be_latch(depth) {
            self.frames[depth].kind = Kind::Latch;
            return;
        }
        let (header, zero) = (self.frames[depth].header, self.module.constants.u32(0));
        let inside = self.graph.block(header).targets[0];
        self.make_header(header, Branch::Switch(zero.into(), Vec::new()), None);
        self.graph.block(header).targets[0] = inside;
        self.frames[depth].kind = Kind::Switch;
    }

    /// Closes the frames that are left over from ended regions, until `count` remain.
    pub(super) fn close_above(&mut self, count: usize) -> Result<()> {
        while self.frames.len() > count {
            if self.frames[self.frames.len() - 1].kind == Kind::Selection {
                self.close_selection()?;
            }
            self.pop_frame()?;
        }
        Ok(())
    }

    /// The region that the paths of the selection at `top` leave, if merging them at each selection on the way there
    /// takes more than the two instructions of a switch.
    fn long_way_out(&self, top: usize) -> Option<usize> {
        let is_stuck = self.stuck_at(top, Kind::Selection);
        let mut stuck = self.edges[self.frames[top].first_edge..].iter().filter(|edge| is_stuck(&self.frames, edge));
        let (first, second) = (stuck.next()?, stuck.next()?);
        let phis = first.args.iter().zip(&second.args).filter(|(a, b)| a != b).count();
        let outer = self.frames[first.target.depth..top].iter().filter(|frame| frame.kind == Kind::Selection).count();
        (outer * (1 + phis) > 2).then_some(first.target.depth)
    }

    fn close_selection(&mut self) -> Result<()> {
        if let Some(outer) = self.second_target() {
            self.make_breakable(outer);
        }
        let top = self.frames.len() - 1;
        if let Some(target) = self.long_way_out(top).filter(|_| self.compact) {
            self.make_breakable(target);
        }
        let frame = self.frames[top];
        let mut stuck = self.take_edges(top, self.stuck_at(top, Kind::Selection));
        let is_simple = stuck.len() <= 1 && self.merge_of(top).hints.0 == 0;
        let passing = &mut self.edges[frame.first_edge..];
        if is_simple && passing.iter().any(|edge| edge.port.block == frame.header) {
            // A conditional break or continue.
            self.graph.block(frame.header).merge = None;
            self.edges.extend(stuck);
            return Ok(());
        }
        passing.iter_mut().for_each(|edge| edge.has_passed = true);
        if is_simple && stuck.iter().all(|edge| edge.port.block != frame.header) {
            // One arm never comes back, so the other can start at the merge block.
            let arm = stuck.first().map(|edge| self.arm_of(&frame, edge.port));
            let merge = self.graph.block(frame.header).targets[arm.or(frame.kept_open).unwrap_or(1)];
            self.graph.roles[merge as usize] = Role::Merge;
            self.merge_of(top).block = merge;
            self.edges.extend(stuck);
            return Ok(());
        }
        let merge = self.join_at_merge(top, &mut stuck)?;
        if let Some(&Edge { target, .. }) = stuck.first() {
            let args = self.phis(merge, &stuck, target);
            self.edges.push(Edge { port: self.graph.jump(merge), target, args, has_passed: false });
        }
        Ok(())
    }

    fn close_switch(&mut self, depth: usize) -> Result<()> {
        let Frame { header, first_edge, .. } = self.frames[depth];
        if let Some(outer) = self.frames[..depth].iter().rposition(|frame| frame.kind == Kind::Loop).map(|at| at + 1)
            && self.frames[outer].kind == Kind::Plain
            && self.edges[first_edge..].iter().any(|edge| edge.target.depth == outer)
            && self.can_be_latch(outer)
        {
            self.frames[outer].kind = Kind::Latch;
        }
        let stuck = self.take_edges(depth, self.stuck_at(depth, Kind::Switch));
        for edge in &mut self.edges[first_edge..] {
            edge.has_passed = true;
            // A case cannot be a loop's merge block or continue target.
            if edge.port.block == header {
                edge.port = self.graph.split(edge.port);
            }
        }
        self.dispatch(depth, stuck)
    }

    fn close_loop(&mut self, depth: usize) -> Result<()> {
        let Frame { region, header, first_edge, .. } = self.frames[depth];
        let again = Target { depth, restarts: true };
        let mut edges = self.take_edges(depth, |_, edge| edge.target == again);
        let can_be_last = |edge: &Edge| {
            let only_breaks_otherwise =
                || self.edges[first_edge..].iter().any(|other| other.port.block == edge.port.block);
            !edge.has_passed
                && (self.graph.blocks[edge.port.block as usize].branch == Branch::Jump || only_breaks_otherwise())
        };
        let role = if matches!(&edges[..], [edge] if can_be_last(edge)) { Role::Latch } else { Role::Pinned };
        let latch = self.join(&mut edges, role)?;
        let next = self.phis(latch, &edges, again);
        let back = self.graph.jump(latch);
        self.graph.connect(back, header);
        self.merge_of(depth).latch.get_or_insert(latch);
        for (index, param) in self.body.outputs(region).enumerate() {
            self.body.set_args(param, [self.body.args(region)[index], next[index]]);
        }
        let edges = self.take_edges(depth, |_, _| true);
        self.dispatch(depth, edges)
    }

    /// Takes `edges` through the merge block of the loop or switch at `depth`, and from there each to its own target.
    fn dispatch(&mut self, depth: usize, mut edges: Edges) -> Result<()> {
        let merge = self.join_at_merge(depth, &mut edges)?;
        let mut targets: SmallVec<Target, 2> = edges.iter().map(|edge| edge.target).collect();
        targets.sort_unstable();
        targets.dedup();
        let phis: usize = targets.iter().skip(1).map(|&target| 1 + self.outputs(target).len()).sum();
        let Some(left) = self.operands_left.checked_sub(phis * edges.len()) else {
            bail!(Limit, "so many exits leave several loops at once that SPIR-V would need millions of flags");
        };
        self.operands_left = left;
        let innermost = targets.pop().map(|target| (target, self.phis(merge, &edges, target)));
        let truths = [0, 1].map(|bits| Value::from(self.module.constants.scalar(Scalar::Bool, bits)));
        let mut flagged = Vec::new();
        for target in targets {
            let flag = self.phi(merge, Type::BOOL, edges.iter().map(|edge| truths[usize::from(edge.target == target)]));
            flagged.push((flag, target, self.phis(merge, &edges, target)));
        }
        let region = self.frames[depth].region;
        self.pop_frame()?;
        let Some((target, args)) = innermost else { return Ok(()) };
        self.graph.cursor = Cursor::In(merge);
        for (flag, target, args) in flagged {
            self.leave_if(flag, target, args);
        }
        if target.depth == depth {
            self.go_on(region, args);
        } else {
            self.leave(target, args);
        }
        Ok(())
    }

    fn leave_if(&mut self, flag: Value, target: Target, args: Args) {
        let header = self.graph.open();
        self.make_header(header, Branch::If(flag), None);
        let edge = Edge { port: Port { block: header, slot: 0 }, target, args, has_passed: false };
        let is_stuck = self.stuck_at(self.frames.len(), Kind::Selection)(&self.frames, &edge);
        if is_stuck && self.may_nest_deeper() {
            self.push_frame(Kind::Selection, Value::NONE, header);
            self.frames.last_mut().expect("just pushed").kept_open = Some(1);
        } else {
            if is_stuck {
                self.make_breakable(target.depth);
            }
            self.graph.block(header).merge = None;
        }
        self.edges.push(edge);
        self.graph.cursor = Cursor::On(Port { block: header, slot: 1 });
    }

    fn join_at_merge(&mut self, depth: usize, edges: &mut Edges) -> Result<Label> {
        let merge = self.join(edges, Role::Merge)?;
        self.merge_of(depth).block = merge;
        self.graph.entrances[merge as usize] = Port { block: self.frames[depth].header, slot: 0 };
        Ok(merge)
    }

    /// Connects `edges` to a new block, and leaves one edge for each of its predecessors.
    fn join(&mut self, edges: &mut Edges, role: Role) -> Result<Label> {
        if edges.len() > MAX_ARGS {
            bail!(Limit, "more than {MAX_ARGS} branches lead to one place");
        }
        // A phi has one operand for each predecessor, so a block's second edge gets a block of its own.
        let mut first_of: HashMap<Label, usize> = HashMap::new();
        let mut repeats: SmallVec<usize, 4> = SmallVec::new();
        for index in 0..edges.len() {
            let port = edges[index].port;
            let branch = &self.graph.blocks[port.block as usize].branch;
            let first = if *branch == Branch::Jump { index } else { *first_of.entry(port.block).or_insert(index) };
            let is_alike = edges[first].target == edges[index].target && edges[first].args == edges[index].args;
            if first != index && is_alike && matches!(branch, Branch::Switch(..)) {
                repeats.push(index);
            } else if first != index {
                edges[index].port = self.graph.split(port);
            }
        }
        let label = self.graph.add(role);
        let mut index = 0;
        edges.retain(|edge| {
            let is_repeat = repeats.binary_search(&index).is_ok();
            index += 1;
            if is_repeat {
                self.graph.block(edge.port.block).targets[edge.port.slot as usize] = label;
            } else {
                self.graph.connect(edge.port, label);
            }
            !is_repeat
        });
        Ok(label)
    }

    /// The values that reach `label` for each output of `target`.
    fn phis(&mut self, label: Label, edges: &[Edge], target: Target) -> Args {
        let merged = self.outputs(target).enumerate().map(|(index, output)| {
            let ty = self.body[output].ty;
            let all_bring_it = !edges.is_empty() && edges.iter().all(|edge| edge.target == target);
            let undefined = if all_bring_it { Value::NONE } else { self.module.constants.undef(ty).into() };
            let incoming = edges.iter().map(|edge| if edge.target == target { edge.args[index] } else { undefined });
            if let Some(only) = self.only_value(incoming.clone()) {
                return only;
            }
            if edges.is_empty() {
                return undefined;
            }
            let phi = self.phi(label, ty, incoming);
            self.body[phi].flags = self.body[output].flags;
            *self.body.origin_mut(phi) = self.body.origin(output);
            phi
        });
        merged.collect()
    }

    /// The one value that makes a phi needless. A constant can also stand in for undefined ones.
    fn only_value(&self, mut incoming: impl Iterator<Item = Value> + Clone) -> Option<Value> {
        let is_undefined =
            |value: Value| value.as_const().is_some_and(|id| self.module.constants[id] == Constant::Undef);
        let only = incoming.clone().find(|&value| !is_undefined(value)).or(incoming.clone().next())?;
        incoming.all(|value| value == only || (!only.is_local() && is_undefined(value))).then_some(only)
    }

    fn phi(&mut self, label: Label, ty: Type, incoming: impl Iterator<Item = Value>) -> Value {
        let phi = self.body.push(Op::Result, ty, 0, Flags::empty(), incoming);
        let phis = &mut self.graph.block(label).phis;
        *phis = if phis.start == phis.end { phi.index() as u32 } else { phis.start }..phi.index() as u32 + 1;
        phi
    }
}
