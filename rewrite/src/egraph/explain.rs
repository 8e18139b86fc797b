//! Telling a watcher why the output is as it is.

use std::fmt::Write;

use egg::Id;
use shirr_ir::{Body, Line, Value};

use super::choices::weight;
use super::extract::Selection;
use super::graph::Graph;
use super::survey::Survey;
use crate::UNIT;

/// What one function's graph has to say.
#[derive(Default)]
pub(super) struct Explanation {
    /// Each rule behind the output, with its line and what it saved.
    pub choices: Vec<(&'static str, Option<Line>, f32)>,
    pub drawing: Option<String>,
}

impl Explanation {
    pub fn new(graph: &Graph, selection: &Selection, survey: &Survey, body: &Body, line_to_draw: Option<u32>) -> Self {
        let line = |position: u32| body.origin(Value::local(position as usize)).line.expand();
        let units = |cost: i64| cost as f32 / UNIT as f32;
        let mut choices: Vec<_> =
            graph.fired.iter().map(|&(rule, at, saved)| (rule, line(at), units(saved.into()))).collect();
        let mut trial = selection.clone();
        for id in (0..graph.len()).map(Id::from).filter(|&id| selection.is_live(id)) {
            if let Some(alternative) = graph.picked(id, selection.pick(id)) {
                choices.push((
                    alternative.rule,
                    line(graph[id].home),
                    units(trial.saving(id) / i64::from(weight(graph, survey, id))),
                ));
            }
        }
        let is_drawn =
            |id: Id| line(graph[id].home).is_some_and(|line| Some(graph.module.lines[line].line) == line_to_draw);
        let roots: Vec<Id> = (0..graph.len())
            .map(Id::from)
            .filter(|&id| selection.is_live(id) && graph.node(id).op().is_some() && is_drawn(id))
            .collect();
        Self { choices, drawing: (!roots.is_empty()).then(|| draw(graph, selection, roots, is_drawn)) }
    }
}

/// What a node is called in a drawing. No name of the user's appears, so nothing needs escaping.
fn label(graph: &Graph, id: Id) -> String {
    match (graph.node(id).op(), graph.number(id)) {
        (Some(op), _) => format!("{}\\ncost {}", op.name(), graph[id].price as f32 / UNIT as f32),
        (None, Some(number)) => {
            let lanes =
                number.lanes().iter().filter_map(|&bits| Some((number.ty.scalar()?.decode(bits) as f32).to_string()));
            lanes.collect::<Vec<_>>().join(", ")
        }
        (None, None) => format!("v{id}"),
    }
}

/// A box for each class that `roots` reach, with its chosen node filled in. Classes of other lines are not opened.
fn draw(graph: &Graph, selection: &Selection, mut pending: Vec<Id>, is_drawn: impl Fn(Id) -> bool) -> String {
    let mut text = String::from("digraph egraph {\n  compound=true\n  node [shape=box, style=rounded]\n");
    let (mut edges, mut seen) = (String::new(), vec![false; graph.len()]);
    while let Some(class) = pending.pop() {
        if std::mem::replace(&mut seen[usize::from(class)], true) {
            continue;
        }
        let _ = writeln!(text, "  subgraph cluster_{class} {{\n    style=dashed");
        let chosen = graph.picked(class, selection.pick(class)).map_or(class, |alternative| alternative.id);
        let others = graph.alternatives(class).iter().filter(|_| is_drawn(class));
        for (node, rule, is_alias) in
            [(class, "", false)].into_iter().chain(others.map(|other| (other.id, other.rule, other.is_alias)))
        {
            let fill = if node == chosen && selection.is_live(class) {
                ", style=\"rounded,filled\", fillcolor=gold"
            } else {
                ""
            };
            let name = if is_alias { "same as".into() } else { label(graph, node) };
            let _ = writeln!(text, "    n{class}_{node} [label=\"{name}\\n{rule}\"{fill}]");
            let operands = if is_alias { &[node][..] } else { &graph.node(node).args };
            for operand in operands.iter().filter(|_| is_drawn(class)) {
                let _ = writeln!(edges, "  n{class}_{node} -> n{operand}_{operand} [lhead=cluster_{operand}]");
                pending.push(*operand);
            }
        }
        text.push_str("  }\n");
    }
    text + &edges + "}\n"
}
