//! The module's types, variables, functions and constants, gathered as the functions and the metadata mention them.

use hashbrown::HashMap;
use shirr_ir::spirv::StorageClass;
use shirr_ir::{Const, Constant, EntityRef, Global, Interner, Scalar, SecondaryMap, Type, TypeData};
use shirr_lower::dxil::{Attribute, Call, Class, Denormals, DxOp, Program, Resource, ResourceKind, Slot};

/// A position in one of the tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Id(pub u32);

impl EntityRef for Id {
    fn new(index: usize) -> Self {
        Self(index as u32)
    }

    fn index(self) -> usize {
        self.0 as usize
    }
}

/// One of LLVM's types.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Shape {
    Void,
    Int(u32),
    Float(u32),
    Pointer {
        pointee: Id,
        space: u32,
    },
    Array(u32, Id),
    Vector(u32, Id),
    /// With an empty name, a literal struct.
    Struct(String, Vec<Id>),
    /// The result, then the parameters.
    Function(Vec<Id>),
}

/// One of LLVM's values. They are numbered in this order, once all are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Symbol {
    Variable(u32),
    Function(u32),
    Constant(u32),
    Local(u32),
}

/// A constant, without its type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Literal {
    Null,
    Undef,
    Int(i64),
    Float(u64),
    Aggregate(Vec<Symbol>),
    /// An array of numbers.
    Data(Vec<u64>),
    /// The address of an array's element: the array's type, then its address and two indices, each with its type.
    Element(Id, [(Id, Symbol); 3]),
    /// A pointer of this type, as another.
    Cast(Id, Symbol),
}

pub(super) struct Variable {
    pub name: String,
    pub contents: Id,
    pub space: u32,
    pub alignment: u32,
    pub initializer: Option<Symbol>,
}

/// What a function is declared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Attributes {
    Operation(Attribute),
    Entry(Denormals),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Declaration {
    pub name: String,
    pub signature: Id,
    pub attributes: Option<Id>,
}

pub(super) struct Tables<'p> {
    pub program: &'p Program,
    pub types: Interner<Id, Shape>,
    pub variables: Vec<Variable>,
    /// The entry points come first.
    pub functions: Interner<Id, Declaration>,
    pub attributes: Interner<Id, Attributes>,
    pub constants: Interner<Id, (Id, Literal)>,
    scalars: [Option<Id>; Scalar::ALL.len()],
    /// What each of the IR's constants has become.
    translated: Vec<Option<Symbol>>,
    callees: HashMap<(Call, Option<Id>), (Id, Symbol)>,
    /// The undefined value of each type.
    undefined: SecondaryMap<Id, Option<Symbol>>,
    /// The resource that each of a library's variables stands for.
    resources: HashMap<Global, &'p Resource>,
}

impl<'p> Tables<'p> {
    pub fn new(program: &'p Program) -> Self {
        let mut tables = Self {
            program,
            types: Interner::default(),
            variables: Vec::new(),
            functions: Interner::default(),
            attributes: Interner::default(),
            constants: Interner::default(),
            scalars: Default::default(),
            translated: vec![None; program.module.constants.count()],
            callees: HashMap::new(),
            undefined: SecondaryMap::new(),
            resources: program.symbols.iter().copied().zip(&program.metadata.resources).collect(),
        };
        // Most shaders stay within these, and growing a table hashes all of it again.
        tables.types.reserve(48);
        tables.constants.reserve(64 + program.module.constants.count());
        let void = tables.types.intern(Shape::Void);
        let signature = tables.types.intern(Shape::Function(vec![void]));
        for entry in &program.metadata.entries {
            let attributes = entry.denormals.map(|denormals| tables.attributes.intern(Attributes::Entry(denormals)));
            tables.functions.intern(Declaration { name: entry.name.clone(), signature, attributes });
        }
        program.symbols.iter().for_each(|&global| tables.declare(global));
        tables
    }

    /// The number of a value. No table may grow after this is first called.
    #[inline]
    pub fn number(&self, symbol: Symbol) -> u32 {
        let [variables, functions, constants] =
            [self.variables.len(), self.functions.len(), self.constants.len()].map(|count| count as u32);
        match symbol {
            Symbol::Variable(index) => index,
            Symbol::Function(index) => variables + index,
            Symbol::Constant(index) => variables + functions + index,
            Symbol::Local(index) => variables + functions + constants + index,
        }
    }

    #[inline]
    pub fn scalar(&mut self, scalar: Scalar) -> Id {
        let shape = || if scalar.is_float() { Shape::Float(scalar.bits()) } else { Shape::Int(scalar.bits()) };
        *self.scalars[scalar as usize].get_or_insert_with(|| self.types.intern(shape()))
    }

    /// The type of a scalar, or of an array of them.
    #[inline]
    pub fn ty(&mut self, ty: Type) -> Id {
        let module = &self.program.module;
        if let TypeData::Array { element, .. } = module.types[ty] {
            let element = self.ty(element);
            return self.types.intern(Shape::Array(module.part_count(ty).unwrap_or(0), element));
        }
        self.scalar(ty.scalar().expect("a number"))
    }

    pub fn pointer(&mut self, pointee: Id, space: u32) -> Id {
        self.types.intern(Shape::Pointer { pointee, space })
    }

    fn structure(&mut self, name: String, members: &[Scalar]) -> Id {
        let members = members.iter().map(|&member| self.scalar(member)).collect();
        self.types.intern(Shape::Struct(name, members))
    }

    /// The type of an operation's parameter or result.
    pub fn slot(&mut self, slot: Slot, overload: Option<Scalar>) -> Id {
        use Scalar::{Bool, F32, U8, U32};
        let t = overload.unwrap_or(U32);
        match slot {
            Slot::Void => self.types.intern(Shape::Void),
            Slot::T => self.scalar(t),
            Slot::I1 => self.scalar(Bool),
            Slot::I8 => self.scalar(U8),
            Slot::I32 => self.scalar(U32),
            Slot::F32 => self.scalar(F32),
            Slot::ResRet => self.structure(["dx.types.ResRet.", suffix(t)].concat(), &[t, t, t, t, U32]),
            Slot::CBufRet => self.structure(["dx.types.CBufRet.", suffix(t)].concat(), &[t; 4]),
            Slot::Dimensions => self.structure("dx.types.Dimensions".into(), &[U32; 4]),
            Slot::FourI32 => self.structure("dx.types.fouri32".into(), &[U32; 4]),
            Slot::SplitDouble => self.structure("dx.types.splitdouble".into(), &[U32; 2]),
            Slot::Binding => self.structure("dx.types.ResBind".into(), &[U32, U32, U32, U8]),
            Slot::Properties => self.structure("dx.types.ResourceProperties".into(), &[U32; 2]),
            Slot::Handle | Slot::Resource => {
                let byte = self.scalar(U8);
                let member = self.pointer(byte, 0);
                self.types.intern(Shape::Struct("dx.types.Handle".into(), vec![member]))
            }
        }
    }

    /// The type that HLSL would give one element of a resource.
    fn resource_element(&mut self, resource: &Resource) -> Id {
        let prefix = if resource.register.class == Class::Uav { "RW" } else { "" };
        let (word, kind) = (self.scalar(Scalar::U32), resource.kind);
        let (name, member) = match (kind, resource.texel) {
            (_, Some(texel)) => {
                let (scalar, count) = (self.scalar(texel.scalar), texel.components);
                let member = if count == 1 { scalar } else { self.types.intern(Shape::Vector(count, scalar)) };
                (format!("class.{prefix}{kind:?}<{}x{count}>", suffix(texel.scalar)), member)
            }
            (ResourceKind::CBuffer, _) => {
                let (float, rows) = (self.scalar(Scalar::F32), resource.bytes.div_ceil(16));
                let row = self.types.intern(Shape::Vector(4, float));
                (format!("cbuffer.{rows}"), self.types.intern(Shape::Array(rows, row)))
            }
            (ResourceKind::Sampler, _) if resource.comparison => ("struct.SamplerComparisonState".into(), word),
            (ResourceKind::Sampler, _) => ("struct.SamplerState".into(), word),
            (ResourceKind::RawBuffer, _) => (format!("struct.{prefix}ByteAddressBuffer"), word),
            _ => ("class.StructuredBuffer<unsigned int>".into(), word),
        };
        self.types.intern(Shape::Struct(name, vec![member]))
    }

    fn resource_array(&mut self, resource: &Resource, element: Id) -> Id {
        if resource.count == Some(1) {
            element
        } else {
            self.types.intern(Shape::Array(resource.count.unwrap_or(0), element))
        }
    }

    /// The pointer, with its type, by which the metadata names a resource.
    pub fn resource_pointer(&mut self, index: usize) -> (Id, Symbol) {
        let resource = &self.program.metadata.resources[index];
        let element = self.resource_element(resource);
        let contents = self.resource_array(resource, element);
        let (pointer, variable) = (self.pointer(contents, 0), Symbol::Variable(index as u32));
        let literal = match self.variables.get(index).filter(|_| self.program.metadata.library) {
            None => Literal::Undef,
            Some(found) if found.contents == contents => return (pointer, variable),
            Some(found) => Literal::Cast(self.pointer(found.contents, 0), variable),
        };
        (pointer, self.literal(pointer, literal))
    }

    fn declare(&mut self, global: Global) {
        let (module, index) = (&self.program.module, self.variables.len());
        let source = &module.globals[global];
        let (kind, contents, alignment) = match self.resources.get(&global) {
            Some(&resource) => {
                let annotated = self.program.metadata.shader_model >= DxOp::AnnotateHandle.info().since;
                let element = if annotated { self.slot(Slot::Handle, None) } else { self.resource_element(resource) };
                ("resource", self.resource_array(resource, element), 4)
            }
            None => {
                let element = module.types.part(source.ty, 0).and_then(Type::scalar);
                ("array", self.ty(source.ty), element.map_or(4, Scalar::bytes))
            }
        };
        let space = if source.space == StorageClass::Workgroup { 3 } else { 0 };
        let initializer = source.initializer.map(|id| self.constant(id));
        self.variables.push(Variable { name: format!("{kind}.{index}"), contents, space, alignment, initializer });
    }

    pub fn literal(&mut self, ty: Id, literal: Literal) -> Symbol {
        Symbol::Constant(self.constants.intern((ty, literal)).0)
    }

    /// A scalar with these bits.
    pub fn bits(&mut self, scalar: Scalar, bits: u64) -> Symbol {
        let literal = match bits {
            0 => Literal::Null,
            _ if scalar.is_float() => Literal::Float(bits),
            _ => Literal::Int(scalar.sign_extend(bits)),
        };
        let ty = self.scalar(scalar);
        self.literal(ty, literal)
    }

    #[inline]
    pub fn constant(&mut self, id: Const) -> Symbol {
        self.translated[id.index()].unwrap_or_else(|| {
            let symbol = self.translate(id);
            *self.translated[id.index()].insert(symbol)
        })
    }

    fn translate(&mut self, id: Const) -> Symbol {
        let constants = &self.program.module.constants;
        let ty = constants.type_of(id);
        let literal = match &constants[id] {
            &Constant::Scalar(bits) => return self.bits(ty.scalar().expect("a scalar"), bits),
            &Constant::Global(global) => {
                let known = self.program.symbols.binary_search(&global).unwrap_or_else(|_| {
                    self.declare(global);
                    self.variables.len() - 1
                });
                return Symbol::Variable(known as u32);
            }
            // LLVM 3.7 has no packed form for an array of halves.
            Constant::Composite(parts) if constants.type_of(parts[0]) == Type::F16 => {
                Literal::Aggregate(parts.iter().map(|&part| self.constant(part)).collect())
            }
            Constant::Composite(parts) => {
                Literal::Data(parts.iter().map(|&part| constants.as_scalar(part).unwrap_or(0)).collect())
            }
            Constant::Zero => Literal::Null,
            _ => Literal::Undef,
        };
        let ty = self.ty(ty);
        self.literal(ty, literal)
    }

    /// The function for a call, and its opcode. The function of a library's handle also depends on the type of its `resource`.
    #[inline]
    pub fn callee(&mut self, call: Call, resource: Option<Id>) -> (Id, Symbol) {
        if let Some(&found) = self.callees.get(&(call, resource)) {
            return found;
        }
        let info = call.op.info();
        let name = match (call.overload, resource.map(|ty| &self.types[ty])) {
            (Some(overload), _) => ["dx.op.", info.class, ".", suffix(overload)].concat(),
            (_, Some(Shape::Struct(name, _))) => ["dx.op.", info.class, ".", name].concat(),
            _ => ["dx.op.", info.class].concat(),
        };
        let slots = [info.result, Slot::I32].into_iter().chain(info.params.iter().copied());
        let types = slots
            .map(|slot| resource.filter(|_| slot == Slot::Resource).unwrap_or_else(|| self.slot(slot, call.overload)))
            .collect();
        let signature = self.types.intern(Shape::Function(types));
        let attribute = if info.attribute == Attribute::Wave { Attribute::Writes } else { info.attribute };
        let attributes = Some(self.attributes.intern(Attributes::Operation(attribute)));
        let function = self.functions.intern(Declaration { name, signature, attributes });
        let opcode = self.bits(Scalar::U32, info.opcode.into());
        *self.callees.entry((call, resource)).or_insert((function, opcode))
    }

    /// The argument for a parameter that a call does not use.
    pub fn absent(&mut self, slot: Slot, overload: Option<Scalar>) -> Symbol {
        let ty = self.slot(slot, overload);
        self.undefined[ty].unwrap_or_else(|| {
            let symbol = self.literal(ty, Literal::Undef);
            *self.undefined[ty].insert(symbol)
        })
    }

    /// The constant that tells an operation a resource's registers or its shape.
    pub fn resource_constant(&mut self, slot: Slot, index: usize) -> Symbol {
        let resource = &self.program.metadata.resources[index];
        let (register, is_uav) = (resource.register, resource.register.class == Class::Uav);
        let fields: &[u32] = if slot == Slot::Binding {
            &[register.index, resource.last_register(), register.space, register.class as u32]
        } else {
            let marks =
                u32::from(is_uav) << 12 | u32::from(resource.coherent) << 14 | u32::from(resource.comparison) << 15;
            let detail = match resource.texel {
                Some(texel) => super::metadata::texel_type(texel) | texel.words() << 8,
                None if resource.kind == ResourceKind::StructuredBuffer => super::metadata::STRIDE,
                None => resource.bytes,
            };
            &[resource.kind as u32 | marks, detail]
        };
        let types = [Scalar::U32, Scalar::U32, Scalar::U32, Scalar::U8];
        let parts = fields.iter().zip(types).map(|(&field, scalar)| self.bits(scalar, field.into())).collect();
        let ty = self.slot(slot, None);
        self.literal(ty, if fields.iter().all(|&field| field == 0) { Literal::Null } else { Literal::Aggregate(parts) })
    }
}

fn suffix(scalar: Scalar) -> &'static str {
    ["f16", "f32", "f64", "i1", "i8", "i16", "i32", "i64"][scalar as usize - 4 * usize::from(scalar.is_signed())]
}
