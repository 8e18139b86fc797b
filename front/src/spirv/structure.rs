//! Arranges a control-flow graph as nested regions. It looks only at the graph, and gives a list of steps.
//!
//! Each header becomes an `if`, `switch` or `loop` that ends where its merge block starts. A block with one
//! predecessor simply follows it. Any other block is a *join*: a continue target, a case that another falls into, or
//! the meeting of two arms ahead of their merge. Once every branch to a join has been seen, a `block` is wrapped
//! around the construct that holds those branches, so that they can be exits, and the join follows its end.

use super::graph::Graph;

/// One step of writing a function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// Write the instructions of a block, but for a branch at its end.
    Code(usize),
    /// Go on with a block whose only way in is this edge.
    Fall { from: usize, to: usize },
    /// Leave for a block: an `exit`, or a `continue` if it is the header of an open loop.
    Jump { from: usize, to: usize },
    /// Jump if the branch takes this edge, and otherwise go on.
    Guard { from: usize, edge: usize },
    /// Open a `block` that ends at this join, and inside it those that [`Plan::inner`] lists.
    Wrap(Option<usize>),
    /// Open the region for a header's branch. It ends at `merge`, if anything leaves it that way.
    Select { header: usize, merge: Option<usize> },
    /// Open a loop.
    Loop { header: usize, merge: Option<usize> },
    /// Start the arm for an edge of the innermost region's branch.
    Arm { from: usize, edge: usize },
    /// Close the innermost region.
    Close,
}

/// A branch that no nesting of regions can express, by the block that it leads to.
#[derive(Debug)]
pub struct Unstructured(pub usize);

/// The steps for one function, and room to work them out.
#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    blocks: Vec<State>,
    scopes: Vec<Scope>,
    tasks: Vec<Task>,
    path: Vec<(usize, usize)>,
}

#[derive(Clone, Copy, Default)]
struct State {
    role: Role,
    /// How many reachable edges lead here, back edges aside, and are not yet steps.
    awaited: u32,
    /// The first step that jumps here.
    first_branch: Option<usize>,
    /// The join whose `block` lies directly inside this one's.
    inner: Option<usize>,
    is_reachable: bool,
    is_on_path: bool,
}

/// What a branch to a block means. The numbers are indices into the stack of scopes.
#[derive(Clone, Copy, Default, PartialEq)]
enum Role {
    #[default]
    Plain,
    Merge(usize),
    Continuing(usize),
    OpenLoop(usize),
    Written,
}

/// A construct that is being arranged.
struct Scope {
    kind: Kind,
    /// The index of its [`Step::Wrap`].
    start: usize,
    merge: Option<usize>,
    /// Joins whose every branch has been seen.
    ready: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Function,
    Loop(usize),
    Selection,
    /// A selection whose own region is closed, because joins come between it and its merge.
    WrappedSelection,
}

enum Task {
    Arm {
        from: usize,
        edge: usize,
    },
    /// Go on with the next join of the innermost scope, or leave it.
    Finish,
}

impl Plan {
    /// Replaces the steps with those for `graph`.
    pub fn arrange(&mut self, graph: &Graph) -> Result<(), Unstructured> {
        self.steps.clear();
        self.count_edges(graph);
        let mut next = Some(0);
        loop {
            next = match next {
                Some(block) => self.visit(graph, block)?,
                None => match self.tasks.pop() {
                    Some(Task::Arm { from, edge }) => {
                        self.steps.push(Step::Arm { from, edge });
                        self.follow(from, graph.edges[edge])?
                    }
                    Some(Task::Finish) => self.finish()?,
                    None => return Ok(()),
                },
            }
        }
    }

    /// The join whose `block` lies directly inside that of `join`.
    pub fn inner(&self, join: usize) -> Option<usize> {
        self.blocks[join].inner
    }

    /// A depth-first search, which tells back edges by their leading to a block on its path.
    fn count_edges(&mut self, graph: &Graph) {
        self.blocks.clear();
        self.blocks.resize(graph.nodes.len(), State::default());
        (self.blocks[0].is_reachable, self.blocks[0].is_on_path) = (true, true);
        self.path.push((0, 0));
        while let Some((block, seen)) = self.path.last_mut() {
            let Some(&to) = graph.successors(*block).get(*seen) else {
                self.blocks[*block].is_on_path = false;
                self.path.pop();
                continue;
            };
            *seen += 1;
            let state = &mut self.blocks[to];
            state.awaited += u32::from(!state.is_on_path);
            if !state.is_reachable {
                (state.is_reachable, state.is_on_path) = (true, true);
                self.path.push((to, 0));
            }
        }
    }

    /// Adds the steps for a block, and returns the one that follows it directly.
    fn visit(&mut self, graph: &Graph, block: usize) -> Result<Option<usize>, Unstructured> {
        let (node, successors) = (&graph.nodes[block], graph.successors(block));
        self.blocks[block].role = Role::Written;
        match node.continuing {
            _ if block == 0 && node.continuing.is_some() => return Err(Unstructured(block)),
            Some(continuing) => self.open_loop(block, node.merge, continuing),
            None => self.steps.push(Step::Code(block)),
        }
        if block == 0 {
            self.open_scope(Kind::Function, None);
        }
        let merge = node.merge.filter(|_| node.continuing.is_none());
        match *successors {
            [] => Ok(None),
            [to] if merge.is_none() => self.follow(block, to),
            [yes, no] if merge.is_none() && !node.is_switch && !(self.can_follow(yes) && self.can_follow(no)) => {
                let side = usize::from(self.nearness(no) < self.nearness(yes));
                self.steps.push(Step::Guard { from: block, edge: node.edges.start + side });
                self.arrive(successors[side])?;
                self.follow(block, successors[1 - side])
            }
            _ => {
                let merge = self.claim(merge, Role::Merge(self.scopes.len()));
                self.open_scope(Kind::Selection, merge);
                self.steps.push(Step::Select { header: block, merge });
                self.tasks.extend(node.edges.clone().rev().map(|edge| Task::Arm { from: block, edge }));
                Ok(None)
            }
        }
    }

    fn open_loop(&mut self, header: usize, merge: Option<usize>, continuing: usize) {
        let depth = self.scopes.len();
        let merge = self.claim(merge, Role::Merge(depth));
        self.steps.extend([Step::Loop { header, merge }, Step::Code(header)]);
        self.claim(Some(continuing), Role::Continuing(depth));
        self.blocks[header].role = Role::OpenLoop(depth);
        self.open_scope(Kind::Loop(header), merge);
    }

    fn open_scope(&mut self, kind: Kind, merge: Option<usize>) {
        self.scopes.push(Scope { kind, start: self.steps.len(), merge, ready: Vec::new() });
        self.steps.push(Step::Wrap(None));
        self.tasks.push(Task::Finish);
    }

    /// Gives a block a role, unless it is unreachable or an outer construct has a use for it.
    fn claim(&mut self, block: Option<usize>, role: Role) -> Option<usize> {
        let state = &mut self.blocks[block?];
        (state.is_reachable && state.role == Role::Plain && state.first_branch.is_none()).then(|| state.role = role)?;
        block
    }

    /// Whether a block can be written right here. Invocations reconverge at a continue target, so it cannot stand
    /// inside a selection.
    fn can_follow(&self, block: usize) -> bool {
        let state = &self.blocks[block];
        let is_free = state.role == Role::Plain || state.role == Role::Continuing(self.scopes.len() - 1);
        is_free && state.awaited == 1 && state.first_branch.is_none()
    }

    /// Of two ways out of a block, the nearer goes on after the `if` that holds the other.
    fn nearness(&self, block: usize) -> usize {
        match self.blocks[block].role {
            _ if self.can_follow(block) => usize::MAX,
            Role::Merge(depth) => 2 * depth,
            Role::Continuing(depth) | Role::OpenLoop(depth) => 2 * depth + 1,
            _ => 2 * self.scopes.len(),
        }
    }

    /// Takes an edge, and returns its target if that is to be written next.
    fn follow(&mut self, from: usize, to: usize) -> Result<Option<usize>, Unstructured> {
        if self.can_follow(to) {
            self.steps.push(Step::Fall { from, to });
            return Ok(Some(to));
        }
        self.steps.push(Step::Jump { from, to });
        self.arrive(to).map(|()| None)
    }

    /// Counts a jump to a block.
    fn arrive(&mut self, to: usize) -> Result<(), Unstructured> {
        let state = &mut self.blocks[to];
        match state.role {
            Role::OpenLoop(_) => return Ok(()),
            Role::Written => return Err(Unstructured(to)),
            _ => state.awaited = state.awaited.checked_sub(1).ok_or(Unstructured(to))?,
        }
        let first = *state.first_branch.get_or_insert(self.steps.len() - 1);
        match state.role {
            _ if state.awaited > 0 => {}
            // A continue target comes after every other join that is ready.
            Role::Continuing(depth) => self.scopes.get_mut(depth).ok_or(Unstructured(to))?.ready.insert(0, to),
            Role::Plain => {
                let owner = self.scopes.partition_point(|scope| scope.start <= first) - 1;
                self.scopes[owner].ready.push(to);
            }
            _ => {}
        }
        Ok(())
    }

    /// Returns the next join of the innermost scope; or, if there is none, closes it and returns its merge block.
    fn finish(&mut self) -> Result<Option<usize>, Unstructured> {
        let Some(mut scope) = self.scopes.pop() else { return Ok(None) };
        if let Some(join) = scope.ready.pop() {
            if let (Kind::Selection, Step::Select { merge, .. }) = (scope.kind, &mut self.steps[scope.start + 1]) {
                (*merge, scope.kind) = (None, Kind::WrappedSelection);
                self.steps.push(Step::Close);
            }
            self.wrap(scope.start, join);
            self.scopes.push(scope);
            self.tasks.push(Task::Finish);
            return Ok(Some(join));
        }
        match (scope.kind, scope.merge) {
            (_, Some(merge)) if self.blocks[merge].awaited > 0 => return Err(Unstructured(merge)),
            (Kind::WrappedSelection, Some(merge)) => self.wrap(scope.start, merge),
            (Kind::WrappedSelection | Kind::Function, _) => {}
            (Kind::Selection, _) => self.steps.push(Step::Close),
            (Kind::Loop(header), _) => {
                self.blocks[header].role = Role::Written;
                self.steps.push(Step::Close);
            }
        }
        Ok(scope.merge)
    }

    /// Puts everything from the step at `start` on inside a `block` that ends at `join`.
    fn wrap(&mut self, start: usize, join: usize) {
        if let Step::Wrap(outermost) = &mut self.steps[start] {
            self.blocks[join].inner = outermost.replace(join);
        }
        self.steps.push(Step::Close);
    }
}
