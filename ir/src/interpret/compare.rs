//! Whether one module behaves as another.
//!
//! The first module is the reference: where it leaves something undefined, the second may do anything. If the two
//! differ, the reference runs again with its invocations in another order and, unless the comparison is exact, with other
//! rounding errors. A difference counts only if it is far larger than those make.

use super::dispatch::run_in;
use super::{Inputs, Mode, Outputs, Port, Slot, Stop, Varying, ports};
use crate::{EntryPoint, Module, Scalar, format_scalar};

/// How many sets of inputs are tried until the reference runs to its end.
const ATTEMPTS: u64 = 4;
/// How often the reference runs with other rounding errors.
const JITTERS: u64 = 24;

/// The outcome of a comparison.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// No difference showed.
    Same,
    /// The output that differs, and how.
    Differs(String),
    /// Why nothing could be compared.
    CannotRun(String),
}

/// Compares each entry point of `after` with its namesake in `before`, on inputs from `seed`. Both are verified modules.
///
/// Unless `exact`, floats may differ by rounding. The payload of a NaN never matters.
pub fn compare(before: &Module, after: &Module, seed: u64, exact: bool) -> Comparison {
    let mut outcome = if after.entry_points.is_empty() {
        Comparison::CannotRun("there is no entry point".into())
    } else {
        Comparison::Same
    };
    for entry in &after.entry_points {
        let attempt = |attempt: u64| {
            let reference = namesake(before, entry)?;
            let inputs = Inputs::seeded(before, reference, seed.wrapping_mul(ATTEMPTS + 3).wrapping_add(attempt));
            Some(compare_on(before, after, entry, &inputs, exact))
        };
        let mut attempts = (0..ATTEMPTS).map_while(attempt);
        let first = attempts.next().unwrap_or_else(|| Comparison::Differs("it is not in the input".into()));
        let has_run = |outcome: &Comparison| !matches!(outcome, Comparison::CannotRun(_));
        match if has_run(&first) { first } else { attempts.find(has_run).unwrap_or(first) } {
            Comparison::Same => {}
            Comparison::Differs(how) => return Comparison::Differs(format!("entry point `{}`: {how}", entry.name)),
            Comparison::CannotRun(why) => {
                outcome = Comparison::CannotRun(format!("entry point `{}`: {why}", entry.name))
            }
        }
    }
    outcome
}

fn namesake<'m>(module: &'m Module, entry: &EntryPoint) -> Option<&'m EntryPoint> {
    module.entry_points.iter().find(|other| other.name == entry.name && other.stage == entry.stage)
}

/// Compares one entry point of `after` with its namesake in `before`, on the given inputs.
pub fn compare_on(before: &Module, after: &Module, entry: &EntryPoint, inputs: &Inputs, exact: bool) -> Comparison {
    let Some(entry_before) = namesake(before, entry) else {
        return Comparison::Differs("it is not in the input".into());
    };
    match Reference::new(before, entry_before, inputs) {
        Ok(reference) => reference.compare(after, exact),
        Err(stop) => Comparison::CannotRun(stop.to_string()),
    }
}

/// A finished run, which any number of other modules or devices can be held against.
#[derive(Debug)]
pub struct Reference<'a> {
    module: &'a Module,
    entry: &'a EntryPoint,
    inputs: &'a Inputs,
    /// The variables that the entry point uses.
    pub ports: Vec<Port>,
    /// What the run left behind.
    pub outputs: Outputs,
}

impl<'a> Reference<'a> {
    const MODE: Mode = Mode { is_arbitrary: false, distrusts_nans: true, is_reversed: false, jitter: None };

    /// Runs an entry point of a verified module.
    pub fn new(module: &'a Module, entry: &'a EntryPoint, inputs: &'a Inputs) -> Result<Self, Stop> {
        let outputs = run_in(Self::MODE, module, entry, inputs)?;
        Ok(Self { module, entry, inputs, ports: ports(module, entry.function, inputs), outputs })
    }

    /// Runs the entry point's namesake in another verified module, and compares the outputs.
    pub fn compare(&self, other: &Module, exact: bool) -> Comparison {
        let Some(entry) = namesake(other, self.entry) else {
            return Comparison::Differs("the entry point is gone".into());
        };
        // Lowered code takes more steps to do the same.
        let roomy = Inputs { budget: self.inputs.budget.saturating_mul(16), ..self.inputs.clone() };
        match run_in(Mode { is_arbitrary: true, ..Mode::default() }, other, entry, &roomy) {
            Err(stop @ Stop::Unsupported(_)) => Comparison::CannotRun(stop.to_string()),
            found => self.judge(&found, exact),
        }
    }

    /// Compares the outputs of some other run on the same inputs, such as a device's.
    pub fn judge(&self, found: &Result<Outputs, Stop>, exact: bool) -> Comparison {
        let mut differences = differences(&self.ports, &self.outputs, found, exact);
        for round in 0..if exact { 1 } else { JITTERS } {
            if differences.is_empty() {
                break;
            }
            let mode = Mode { is_reversed: round % 2 == 0, jitter: (!exact).then_some(round), ..Self::MODE };
            match run_in(mode, self.module, self.entry, self.inputs) {
                Ok(other) => differences.retain(|difference| !difference.is_explained(&self.outputs, &other, exact)),
                Err(stop) => return Comparison::CannotRun(format!("with other rounding or in another order, {stop}")),
            }
        }
        differences.first().map_or(Comparison::Same, |difference| Comparison::Differs(difference.describe()))
    }
}

enum Difference<'p> {
    /// The runs took different courses.
    Course(String),
    Lane {
        port: &'p Port,
        offset: usize,
        scalar: Scalar,
        expected: u64,
        found: Option<u64>,
    },
}

fn is_close(scalar: Scalar, expected: u64, found: u64, exact: bool) -> bool {
    let (a, b) = (scalar.decode(expected), scalar.decode(found));
    let tolerance = if scalar == Scalar::F16 { 4e-3 } else { 1e-4 } * a.abs().max(0.01);
    expected == found
        || (scalar.is_float()
            && ((a.is_nan() && b.is_nan()) || (!exact && a.is_finite() && (a - b).abs() <= tolerance)))
}

fn differences<'p>(
    ports: &'p [Port],
    expected: &Outputs,
    found: &Result<Outputs, Stop>,
    exact: bool,
) -> Vec<Difference<'p>> {
    let course = |how: String| vec![Difference::Course(how)];
    let found = match found {
        Err(stop) => return course(format!("the input runs to its end, but the output does not ({stop})")),
        Ok(found) if found.discarded != expected.discarded => {
            return course(format!(
                "fragments {:?} are discarded instead of {:?}",
                found.discarded, expected.discarded
            ));
        }
        Ok(Outputs { fault: Some(fault), .. }) if expected.fault.is_none() => {
            return course(format!("only the output makes {fault}"));
        }
        Ok(found) => found,
    };
    let mut differences = Vec::new();
    for port in ports.iter().filter(|port| expected.memory.get(&port.slot) != found.memory.get(&port.slot)) {
        let size = expected.memory.get(&port.slot).map_or(0, Vec::len);
        let is_kept = |offset: usize| match port.slot {
            Slot::Output(_) => !expected.discarded.contains(&((offset / port.stride) as u32)),
            slot => !matches!(slot, Slot::Input(_) | Slot::Push),
        };
        for (offset, ty) in port.lanes().take_while(|lane| lane.0 < size).filter(|lane| is_kept(lane.0)) {
            let scalar = ty.scalar().unwrap_or(Scalar::U64);
            let (Some(expected), found) =
                (expected.lane(port.slot, offset, scalar), found.lane(port.slot, offset, scalar))
            else {
                continue;
            };
            if !found.is_some_and(|found| is_close(scalar, expected, found, exact)) {
                differences.push(Difference::Lane { port, offset, scalar, expected, found });
            }
        }
    }
    differences
}

impl Difference<'_> {
    /// Whether another run of the reference strays from the first about as far.
    fn is_explained(&self, first: &Outputs, other: &Outputs, exact: bool) -> bool {
        let &Self::Lane { port, offset, scalar, expected, found } = self else {
            return first.discarded != other.discarded || first.fault != other.fault;
        };
        let Some(varied) = other.lane(port.slot, offset, scalar) else { return true };
        let distance = |bits: u64| (scalar.decode(bits) - scalar.decode(expected)).abs();
        let is_far = |found: u64| {
            scalar.is_float() && !exact && distance(found).is_finite() && distance(found) > 64.0 * distance(varied)
        };
        varied != expected && !found.is_some_and(is_far)
    }

    fn describe(&self) -> String {
        let &Self::Lane { port, offset, scalar, expected, found } = self else {
            return if let Self::Course(how) = self { how.clone() } else { String::new() };
        };
        let place = match port.slot {
            Slot::Binding { set, binding, .. } => format!("byte {offset} of set {set}, binding {binding}"),
            Slot::Output(varying) => {
                let output = match varying {
                    Varying::Location { location, .. } => format!("location {location}"),
                    Varying::BuiltIn(built_in) => format!("{built_in:?}"),
                };
                format!("byte {} of {output} of invocation {}", offset % port.stride, offset / port.stride)
            }
            slot => format!("byte {offset} of {slot:?}"),
        };
        let name = if port.name.is_empty() { String::new() } else { format!(" (`{}`)", port.name) };
        let found = found.map_or("undefined".into(), |bits| format_scalar(scalar, bits));
        format!("{place}{name} is {found} instead of {}", format_scalar(scalar, expected))
    }
}
