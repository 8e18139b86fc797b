//! Where each input and output lies in a signature.
//!
//! Between stages every element has a register that depends on nothing else in the shader, so that stages that were
//! compiled apart link.

use shirr_ir::spirv::{BuiltIn, Decoration};
use shirr_ir::{Decorations, Global, Module, Result, Scalar, Type, TypeData, bail};
use smallvec::SmallVec;

use super::{Element, Interpolation, Stage, SystemValue};

const REGISTERS: u32 = 32;
const TARGETS: u32 = 8;
/// Holds the layer, the viewport, the primitive and the facing.
const INDEX_REGISTER: u32 = 29;
/// This and the next hold clip distances from the left and cull distances from the right.
const DISTANCE_REGISTER: u32 = 30;
const MAX_DISTANCES: u32 = 8;

/// A scalar or vector inside an input or output variable, with the decorations that apply to it.
#[derive(Clone, Debug)]
pub(super) struct Leaf {
    /// The indices that lead to it.
    pub path: SmallVec<u32, 4>,
    pub ty: Type,
    pub built_in: Option<BuiltIn>,
    /// Its index in the innermost array around it, and that array's length.
    pub position: (u32, u32),
    /// The vertex whose value it is, if it is not interpolated at all.
    pub vertex: Option<u32>,
    location: Option<u32>,
    component: u32,
    flat: bool,
    no_perspective: bool,
    centroid: bool,
    pub sample: bool,
}

impl Leaf {
    /// The leaves of a variable.
    pub fn all(module: &Module, global: Global) -> Result<Vec<Self>> {
        let variable = &module.globals[global];
        let mut root = Self::of_type(variable.ty);
        root.decorate(&variable.decorations);
        let mut leaves = Vec::new();
        if variable.decorations.has(Decoration::PerVertexKHR) {
            for vertex in 0..module.part_count(root.ty).unwrap_or(0).min(3) {
                Self { vertex: Some(vertex), flat: true, ..root.part(module, vertex) }.collect(module, &mut leaves)?;
            }
        } else {
            root.collect(module, &mut leaves)?;
        }
        Ok(leaves)
    }

    /// An undecorated leaf.
    pub fn of_type(ty: Type) -> Self {
        Self {
            path: SmallVec::new(),
            ty,
            built_in: None,
            position: (0, 1),
            vertex: None,
            location: None,
            component: 0,
            flat: false,
            no_perspective: false,
            centroid: false,
            sample: false,
        }
    }

    fn decorate(&mut self, decorations: &Decorations) {
        self.built_in = decorations.built_in().or(self.built_in);
        // The second source of dual-source blending is the next target.
        let source = decorations.literal(Decoration::Index).unwrap_or(0);
        self.location = decorations.literal(Decoration::Location).map(|at| at.saturating_add(source)).or(self.location);
        self.component = decorations.literal(Decoration::Component).unwrap_or(self.component);
        self.flat |= decorations.has(Decoration::Flat);
        self.no_perspective |=
            decorations.has(Decoration::NoPerspective) || self.built_in == Some(BuiltIn::BaryCoordNoPerspKHR);
        self.centroid |= decorations.has(Decoration::Centroid);
        self.sample |= decorations.has(Decoration::Sample);
    }

    fn part(&self, module: &Module, index: u32) -> Self {
        let mut part = Self { ty: module.types.part(self.ty, index).unwrap_or(Type::VOID), ..self.clone() };
        part.path.push(index);
        part
    }

    /// Returns the location after the last leaf.
    fn collect(mut self, module: &Module, leaves: &mut Vec<Self>) -> Result<Option<u32>> {
        if self.ty.is_numeric() && leaves.len() < 16 * REGISTERS as usize {
            let next = self.location.map(|location| location.saturating_add(1));
            leaves.push(self);
            return Ok(next);
        }
        let Some(count) = module.part_count(self.ty).filter(|&count| count > 0 && !self.ty.is_numeric()) else {
            bail!(Unsupported, "an input or output has a type that does not fit DXIL's signatures");
        };
        for index in 0..count {
            let mut part = self.part(module, index);
            match module.types[self.ty] {
                TypeData::Struct(id) => part.decorate(&module.types.structs[id].members[index as usize].decorations),
                _ => part.position = (index, count),
            }
            self.location = part.collect(module, leaves)?;
        }
        Ok(self.location)
    }

    fn interpolation(&self) -> Interpolation {
        use Interpolation::*;
        match (self.no_perspective, self.sample, self.centroid) {
            _ if self.flat || !self.ty.is_float() => Flat,
            (false, true, _) => Sample,
            (true, true, _) => NoPerspectiveSample,
            (false, _, true) => Centroid,
            (true, _, true) => NoPerspectiveCentroid,
            (false, ..) => Linear,
            (true, ..) => NoPerspective,
        }
    }

    /// How it is interpolated if it is this system value.
    fn interpolation_as(&self, value: SystemValue) -> Interpolation {
        match value {
            SystemValue::Position => Self { no_perspective: true, flat: false, ..self.clone() }.interpolation(),
            SystemValue::Barycentrics => self.interpolation(),
            SystemValue::ClipDistance | SystemValue::CullDistance => Interpolation::Linear,
            _ => Interpolation::Flat,
        }
    }
}

/// An element of a signature, and a column counted from that element's first.
pub(super) type Cell = (u32, u32);

/// The inputs or the outputs of an entry point. Each element has one row.
pub(super) struct Signature {
    pub elements: Vec<Element>,
    /// Whether its elements pass from the vertex to the pixel shader.
    between_stages: bool,
    /// What the user's own elements are.
    user: (String, SystemValue),
    /// The lengths of the arrays of clip and of cull distances, on which their columns depend.
    distances: [Option<u32>; 2],
}

impl Signature {
    fn new(between_stages: bool, semantic: &str, value: SystemValue) -> Self {
        Self { elements: Vec::new(), between_stages, user: (semantic.into(), value), distances: [None; 2] }
    }

    pub fn inputs(stage: Stage, vertex_semantic: Option<&str>) -> Self {
        let semantic = vertex_semantic.filter(|_| stage == Stage::Vertex).unwrap_or("TEXCOORD");
        Self::new(stage == Stage::Pixel, semantic, SystemValue::None)
    }

    pub fn outputs(stage: Stage) -> Self {
        let (semantic, value) =
            if stage == Stage::Pixel { ("SV_Target", SystemValue::Target) } else { ("TEXCOORD", SystemValue::None) };
        Self::new(stage == Stage::Vertex, semantic, value)
    }

    /// Declares the user's own leaves, before any system value. Those that share a location share an element.
    pub fn declare(&mut self, mut leaves: Vec<&Leaf>) -> Result<()> {
        leaves.sort_by_key(|leaf| (leaf.location, leaf.component));
        for leaf in leaves {
            let element = self.user_element(leaf)?;
            match self.elements.last_mut().filter(|last| last.index == element.index) {
                None => self.elements.push(element),
                Some(last)
                    if (last.scalar.bits(), last.scalar.is_float())
                        != (element.scalar.bits(), element.scalar.is_float()) =>
                {
                    bail!(Invalid, "location {} holds values of different types", last.index)
                }
                Some(last) => {
                    last.columns = last.columns.max(element.first_column + element.columns - last.first_column)
                }
            }
        }
        Ok(())
    }

    fn user_element(&self, leaf: &Leaf) -> Result<Element> {
        let Some(index) = leaf.location else { bail!(Invalid, "an input or output has no location") };
        let Some(scalar) = leaf.ty.scalar().filter(|scalar| matches!(scalar.bits(), 16 | 32)) else {
            bail!(Unsupported, "DXIL's inputs and outputs have 16 or 32 bits, and that at location {index} has not");
        };
        let limit =
            if self.user.1 == SystemValue::Target { TARGETS } else { REGISTERS - u32::from(self.between_stages) };
        let end = leaf.component.saturating_add(leaf.ty.lanes());
        if index >= limit || end > 4 {
            bail!(Limit, "location {index} does not fit DXIL's {limit} registers of four components");
        }
        let register = match self.user.1 {
            SystemValue::Target => index,
            _ if self.between_stages => index + 1,
            _ => self.elements.len() as u32,
        };
        let first_column = if self.between_stages { leaf.component } else { 0 };
        Ok(Element {
            semantic: self.user.0.clone(),
            index,
            system_value: self.user.1,
            scalar,
            interpolation: if self.between_stages { leaf.interpolation() } else { Interpolation::None },
            register: Some(register),
            first_column,
            columns: end - first_column,
            used: 0,
        })
    }

    /// Where a lane of a declared leaf lies.
    pub fn user_cell(&self, leaf: &Leaf, lane: u32) -> Cell {
        let id =
            self.elements.iter().position(|element| Some(element.index) == leaf.location).expect("a declared leaf");
        (id as u32, leaf.component + lane - self.elements[id].first_column)
    }

    /// Where a lane of a system value lies, declaring it if need be.
    pub fn system_cell(&mut self, value: SystemValue, leaf: &Leaf, lane: u32) -> Result<Cell> {
        let (element, column) = self.system_element(value, leaf, lane)?;
        let same = |other: &Element| (other.system_value, other.index) == (value, element.index);
        if let Some(id) = self.elements.iter().position(same) {
            return Ok((id as u32, column));
        }
        let taken = |other: &&Element| other.system_value == SystemValue::None && other.register == element.register;
        if let Some(other) = self.elements.iter().find(taken) {
            bail!(Limit, "location {} takes the register that {} needs", other.index, element.semantic);
        }
        self.elements.push(element);
        Ok((self.elements.len() as u32 - 1, column))
    }

    fn system_element(&mut self, value: SystemValue, leaf: &Leaf, lane: u32) -> Result<(Element, u32)> {
        use SystemValue::*;
        let (mut index, mut column) = (0, lane);
        let (scalar, register, first_column, columns) = match value {
            Position => (Scalar::F32, Some(0), 0, 4),
            VertexID | InstanceID => (Scalar::U32, Some(self.elements.len() as u32), 0, 1),
            RenderTargetArrayIndex => (Scalar::U32, Some(INDEX_REGISTER), 0, 1),
            ViewportArrayIndex => (Scalar::U32, Some(INDEX_REGISTER), 1, 1),
            PrimitiveID => (Scalar::U32, Some(INDEX_REGISTER), 2, 1),
            IsFrontFace => (Scalar::U32, Some(INDEX_REGISTER), 3, 1),
            ClipDistance | CullDistance => {
                let (start, (at, count)) = (self.first_distance(value, leaf.position.1)?, leaf.position);
                let row = (start + at) / 4;
                let (first, end) = (start.max(4 * row), (start + count).min(4 * row + 4));
                (index, column) = (row - start / 4, start + at - first);
                (Scalar::F32, Some(DISTANCE_REGISTER + row), first % 4, end - first)
            }
            Barycentrics => {
                index = u32::from(self.elements.iter().any(|other| {
                    (other.system_value, other.index) == (value, 0) && other.interpolation != leaf.interpolation()
                }));
                (Scalar::F32, Option::None, 0, 3)
            }
            Depth | DepthLessEqual | DepthGreaterEqual => (Scalar::F32, Option::None, 0, 1),
            None | Target | SampleIndex | Coverage | StencilRef => (Scalar::U32, Option::None, 0, 1),
        };
        if column >= columns || register >= Some(REGISTERS) {
            bail!(Invalid, "the built-in for SV_{value:?} does not fit its register");
        }
        let element = Element {
            semantic: format!("SV_{value:?}"),
            index,
            system_value: value,
            scalar,
            interpolation: if self.between_stages { leaf.interpolation_as(value) } else { Interpolation::None },
            register,
            first_column,
            columns,
            used: 0,
        };
        Ok((element, column))
    }

    /// Where `count` clip or cull distances start among the components of their two registers.
    fn first_distance(&mut self, value: SystemValue, count: u32) -> Result<u32> {
        if *self.distances[usize::from(value == SystemValue::CullDistance)].get_or_insert(count) != count {
            bail!(Invalid, "the built-in {value:?} is declared twice, with different lengths");
        }
        let is_other =
            |element: &&Element| element.system_value != value && element.register >= Some(DISTANCE_REGISTER);
        if count + self.elements.iter().filter(is_other).map(|element| element.columns).sum::<u32>() > MAX_DISTANCES {
            bail!(Limit, "DXIL has room for {MAX_DISTANCES} clip and cull distances");
        }
        Ok(if value == SystemValue::ClipDistance { 0 } else { MAX_DISTANCES - count })
    }
}
