//! The directives about running: what goes in, and what must come out.

use shirr::ir::interpret::{self, Inputs, Outputs, Port, Slot};
use shirr::ir::{Func, Module, Number, Scalar, Type, format_scalar, parse_scalar};

use crate::Checked;

/// How many elements a runtime array has if the file gives it no values.
const DEFAULT_ELEMENTS: usize = 64;

/// Where a run starts.
#[derive(Clone, Debug)]
pub enum Start {
    /// At the entry point of this name.
    Entry(String),
    /// At the function of this name, with these arguments.
    Call(String, Vec<Number>),
}

/// One run of a test file's shader.
#[derive(Clone, Debug)]
pub struct Run {
    /// Where it starts.
    pub start: Start,
    /// The contents of every slot that the shader uses, and how many invocations run.
    pub inputs: Inputs,
    /// The variables that the shader uses.
    pub ports: Vec<Port>,
    /// The `run:` line, or nothing.
    title: String,
    result: Vec<String>,
    /// The index of a port, and what its lanes must hold.
    outputs: Vec<(usize, Vec<String>)>,
}

/// The values of a list, with `value*count` written out. Commas and parentheses only group for the reader.
fn values(list: &str) -> Vec<String> {
    let words = list.split(|c: char| c.is_whitespace() || ",()".contains(c)).filter(|word| !word.is_empty());
    let repeated = |word: &str| {
        let (value, count) =
            word.split_once('*').and_then(|(value, count)| Some((value, count.parse().ok()?))).unwrap_or((word, 1));
        vec![value.to_string(); count]
    };
    words.flat_map(repeated).collect()
}

fn scalar_of(ty: Type) -> Scalar {
    ty.scalar().unwrap_or(Scalar::U64)
}

fn bits(ty: Type, value: &str) -> Checked<u64> {
    parse_scalar(scalar_of(ty), value).ok_or_else(|| format!("`{value}` is no {:?}", scalar_of(ty)))
}

/// Whether a lane is as expected: `_` is anything, `undef` is undefined, and `~x` is about `x`.
fn agrees(scalar: Scalar, found: Option<u64>, expected: &str) -> Checked<bool> {
    let Some(found) = found.filter(|_| expected != "_" && expected != "undef") else {
        return Ok(expected == "_" || (expected == "undef" && found.is_none()));
    };
    let wanted = bits(scalar.into(), expected.trim_start_matches('~'))?;
    let (a, b) = (scalar.decode(found), scalar.decode(wanted));
    let is_near = expected.starts_with('~') && (a - b).abs() <= 1e-3 * b.abs().max(0.1);
    Ok(found == wanted || is_near || (a.is_nan() && b.is_nan()))
}

fn judge_lanes(what: &str, found: &[(Scalar, Option<u64>)], expected: &[String]) -> Checked {
    let verdicts = found.iter().zip(expected).map(|(&(scalar, bits), expected)| agrees(scalar, bits, expected));
    let wrong = verdicts.collect::<Checked<Vec<_>>>()?.iter().position(|agrees| !agrees);
    let Some(lane) = wrong.or((found.len() != expected.len()).then_some(found.len().min(expected.len()))) else {
        return Ok(());
    };
    let found: Vec<_> =
        found.iter().map(|&(scalar, bits)| bits.map_or("undef".into(), |bits| format_scalar(scalar, bits))).collect();
    Err(format!("{what} differs from value {lane} on\n   found: {}\nexpected: {}", found.join(" "), expected.join(" ")))
}

pub(super) fn function_named(module: &Module, name: &str) -> Checked<Func> {
    let found = module.live_functions().into_iter().find(|&id| module.name(module.functions[id].name) == name);
    found.ok_or_else(|| format!("there is no function `{name}`"))
}

/// The bytes that hold `count` lanes of a port.
fn size_for(port: &Port, count: usize) -> usize {
    port.size(count.saturating_sub(port.head.len()).div_ceil(port.tail.len().max(1)))
}

impl Run {
    pub(super) fn new(module: &Module, directives: &[(String, String)]) -> Checked<Self> {
        let title = directives.first().filter(|first| first.0 == "run").map_or("", |first| &first.1);
        let start = Start::Entry(module.entry_points.first().map(|entry| entry.name.clone()).unwrap_or_default());
        let mut run = Self {
            start,
            inputs: Inputs::default(),
            ports: Vec::new(),
            title: title.into(),
            result: Vec::new(),
            outputs: Vec::new(),
        };
        let function =
            if title.contains('(') { run.read_call(module, title)? } else { run.read_dispatch(module, title)? };
        run.ports = interpret::ports(module, function, &run.inputs);
        for (key, text) in directives.iter().filter(|directive| directive.0 != "run") {
            let (name, list) = text.split_once('=').ok_or_else(|| format!("`{key}: {text}` has no `=`"))?;
            let (index, list) = (run.port(name)?, list.trim_start_matches('='));
            let (port, values) = (&run.ports[index], values(list));
            match &key[..] {
                "alias" => _ = run.inputs.aliases.insert(port.slot, run.ports[run.port(list)?].slot),
                "input" => {
                    let lanes: Vec<u64> =
                        port.lanes().zip(&values).map(|((_, ty), value)| bits(ty, value)).collect::<Checked<_>>()?;
                    let mut lanes = lanes.into_iter();
                    run.inputs.memory.insert(port.slot, port.fill(size_for(port, values.len()), |_| lanes.next()));
                }
                _ => run.outputs.push((index, values)),
            }
        }
        for (index, port) in run.ports.iter().enumerate().filter(|(_, port)| !matches!(port.slot, Slot::Output(_))) {
            let expected =
                run.outputs.iter().find(|output| output.0 == index).map(|output| size_for(port, output.1.len()));
            let bytes = run
                .inputs
                .memory
                .entry(port.slot)
                .or_insert_with(|| vec![0; expected.unwrap_or(port.size(DEFAULT_ELEMENTS))]);
            bytes.resize(bytes.len().max(expected.unwrap_or(0)), 0);
        }
        if run.result.is_empty() && run.outputs.is_empty() {
            Err(format!("the run `{title}` expects nothing"))
        } else {
            Ok(run)
        }
    }

    /// Reads `@f(1, 2) == 3`.
    fn read_call(&mut self, module: &Module, text: &str) -> Checked<Func> {
        let (call, result) = text.split_once("==").unwrap_or((text, ""));
        let (name, list) = call.trim_start_matches('@').split_once('(').unwrap_or_default();
        let (function, mut lanes) = (function_named(module, name)?, values(list).into_iter());
        let argument = |&(ty, _): &(Type, _)| {
            let mut number = Number::splat(ty, 0);
            for lane in &mut number.bits {
                *lane = bits(ty, &lanes.next().ok_or_else(|| format!("`{text}` has too few arguments"))?)?;
            }
            Ok(number)
        };
        self.start =
            Start::Call(name.into(), module.functions[function].params.iter().map(argument).collect::<Checked<_>>()?);
        self.result = values(result);
        lanes.next().map_or(Ok(function), |_| Err(format!("`{text}` has too many arguments")))
    }

    /// Reads `@main groups=2,1,1 subgroup=32 invocations=8 spec=0,5`, where every part is optional.
    fn read_dispatch(&mut self, module: &Module, text: &str) -> Checked<Func> {
        for word in text.split_whitespace() {
            let (key, list) = word.split_once('=').unwrap_or((word, ""));
            let numbers: Vec<u32> = list.split(',').map_while(|number| number.parse().ok()).collect();
            match (key, &numbers[..]) {
                ("groups", [_, ..]) => {
                    self.inputs.groups.iter_mut().zip(numbers).for_each(|(axis, count)| *axis = count)
                }
                ("spec", &[id, bits]) => self.inputs.specs.push((id, bits.into())),
                ("subgroup", &[size]) => self.inputs.subgroup_size = size,
                ("invocations", &[count]) => self.inputs.invocations = count,
                (name, []) if name.starts_with('@') => self.start = Start::Entry(name[1..].into()),
                _ => return Err(format!("cannot read `{word}` in `run: {text}`")),
            }
        }
        let is_start = |name: &str| matches!(&self.start, Start::Entry(start) if start == name);
        let entry = module.entry_points.iter().find(|entry| is_start(&entry.name));
        entry.map(|entry| entry.function).ok_or_else(|| format!("`run: {text}` has no entry point"))
    }

    /// The index of the port `@name`, `set:binding`, `set:binding:element` or `push`.
    fn port(&self, name: &str) -> Checked<usize> {
        let name = name.trim();
        let slot = match name.split(':').map_while(|number| number.parse().ok()).collect::<Vec<u32>>()[..] {
            [set, binding] => Some(Slot::binding(set, binding)),
            [set, binding, element] => Some(Slot::Binding { set, binding, element }),
            _ => (name == "push").then_some(Slot::Push),
        };
        let found =
            self.ports.iter().position(|port| Some(port.slot) == slot || name.strip_prefix('@') == Some(&port.name));
        found.ok_or_else(|| format!("the shader uses no variable `{name}`"))
    }

    /// The run with subgroups of another size, if its expected values hold there too.
    pub fn with_subgroup_size(&self, module: &Module, subgroup_size: u32) -> Option<Self> {
        let run = Self { inputs: Inputs { subgroup_size, ..self.inputs.clone() }, ..self.clone() };
        (subgroup_size == self.inputs.subgroup_size || run.interpret(module).is_ok()).then_some(run)
    }

    /// Runs a module in the interpreter, and judges the outputs.
    pub fn interpret(&self, module: &Module) -> Checked {
        let outputs = match &self.start {
            Start::Call(name, args) => interpret::call(module, function_named(module, name)?, args, &self.inputs),
            Start::Entry(name) => {
                let entry = module.entry_points.iter().find(|entry| entry.name == *name);
                interpret::run(module, entry.ok_or_else(|| format!("the entry point `{name}` is gone"))?, &self.inputs)
            }
        };
        outputs
            .map_err(|stop| stop.to_string())
            .and_then(|outputs| self.judge(&outputs))
            .map_err(|why| format!("run `{}`: {why}", self.title))
    }

    /// Whether the outputs, of the interpreter or of a device, are as the file expects.
    pub fn judge(&self, outputs: &Outputs) -> Checked {
        judge_lanes("the result", &outputs.result, &self.result)?;
        self.outputs.iter().try_for_each(|(index, expected)| {
            let port = &self.ports[*index];
            let lane = |(offset, ty): (usize, Type)| (scalar_of(ty), outputs.lane(port.slot, offset, scalar_of(ty)));
            let found: Vec<_> = port.lanes().take(expected.len()).map(lane).collect();
            judge_lanes(&format!("`{}` ({:?})", port.name, port.slot), &found, expected)
        })
    }
}
