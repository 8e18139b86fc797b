//! The module's metadata: versions, resources, entry points and signatures, and what is attached to instructions.

use shirr_ir::{Interner, Scalar};
use shirr_lower::dxil::{Class, Element, Entry, Metadata, Resource, ResourceKind, ShaderFlags, Stage, Texel};

use super::bitstream::Bitstream;
use super::pipeline::Dependencies;
use super::tables::{Id, Literal, Shape, Symbol, Tables};

const METADATA_BLOCK: u32 = 15;
const STRING: u32 = 1;
const VALUE: u32 = 2;
const NODE: u32 = 3;
const NAME: u32 = 4;
const DISTINCT_NODE: u32 = 5;
const KIND: u32 = 6;
const NAMED_NODE: u32 = 10;

/// The bytes of an element of the one kind of structured buffer, which holds words.
pub(super) const STRIDE: u32 = 4;

/// The tags of an entry point's properties.
enum Property {
    Flags = 0,
    Threads = 4,
    Stage = 8,
    WaveSize = 11,
    WaveRange = 23,
}

/// What can be said about an instruction.
#[derive(Clone, Copy)]
pub(super) enum Attachment {
    Precise,
    NonUniform,
    Branch,
    Flatten,
    /// Do not unroll the loop that has this number.
    KeepLoop(usize),
}

/// An operand of a node, which may be null.
type Item = Option<Id>;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Node {
    String(String),
    Value(Id, Symbol),
    List(Vec<Item>),
    /// A node that is its own first operand. The number keeps equal ones apart.
    Distinct(usize, Vec<Item>),
}

#[derive(Default)]
pub(super) struct Nodes {
    nodes: Interner<Id, Node>,
    kinds: Interner<Id, &'static str>,
    named: Vec<(&'static str, Vec<Item>)>,
}

impl Nodes {
    /// The kind and the node.
    pub fn attachment(&mut self, tables: &mut Tables, attachment: Attachment) -> [u32; 2] {
        const HINTS: &str = "dx.controlflow.hints";
        let mut this = Describer { nodes: self, tables };
        let (kind, node) = match attachment {
            Attachment::Precise => ("dx.precise", Node::List(vec![this.word(1)])),
            Attachment::NonUniform => ("dx.nonuniform", Node::List(vec![this.word(1)])),
            Attachment::Branch => (HINTS, Node::Distinct(0, vec![this.string(HINTS), this.word(1)])),
            Attachment::Flatten => (HINTS, Node::Distinct(0, vec![this.string(HINTS), this.word(2)])),
            Attachment::KeepLoop(number) => {
                let hint = vec![this.string("llvm.loop.unroll.disable")];
                ("llvm.loop", Node::Distinct(number, vec![this.list(hint)]))
            }
        };
        [self.kinds.intern(kind).0, self.nodes.intern(node).0]
    }

    /// Adds what describes the whole module.
    pub fn describe(&mut self, tables: &mut Tables) {
        let metadata = &tables.program.metadata;
        self.nodes.reserve(64 + 4 * metadata.resources.len());
        Describer { nodes: self, tables }.module(metadata);
    }

    pub fn write(&self, tables: &Tables, stream: &mut Bitstream) {
        let operand = |item: &Item| item.map_or(0, |id| id.0 + 1);
        stream.block(METADATA_BLOCK, |stream| {
            for (id, node) in self.nodes.iter() {
                match node {
                    Node::String(text) => stream.text(STRING, &[], text),
                    &Node::Value(ty, symbol) => stream.record(VALUE, [ty.0, tables.number(symbol)]),
                    Node::List(items) => stream.record(NODE, items.iter().map(operand)),
                    Node::Distinct(_, items) => {
                        stream.record(DISTINCT_NODE, [&Some(id)].into_iter().chain(items).map(operand))
                    }
                }
            }
            for (name, items) in &self.named {
                stream.text(NAME, &[], name);
                stream.record(NAMED_NODE, items.iter().map(|item| operand(item) - 1));
            }
        });
        if !self.kinds.is_empty() {
            stream.block(METADATA_BLOCK, |stream| {
                self.kinds.iter().for_each(|(id, kind)| stream.text(KIND, &[id.0], kind))
            });
        }
    }
}

struct Describer<'a, 'p> {
    nodes: &'a mut Nodes,
    tables: &'a mut Tables<'p>,
}

impl Describer<'_, '_> {
    fn string(&mut self, text: &str) -> Item {
        Some(self.nodes.nodes.intern(Node::String(text.into())))
    }

    fn value(&mut self, (ty, symbol): (Id, Symbol)) -> Item {
        Some(self.nodes.nodes.intern(Node::Value(ty, symbol)))
    }

    fn number(&mut self, scalar: Scalar, bits: impl Into<u64>) -> Item {
        let typed = (self.tables.scalar(scalar), self.tables.bits(scalar, bits.into() & scalar.mask()));
        self.value(typed)
    }

    fn word(&mut self, word: u32) -> Item {
        self.number(Scalar::U32, word)
    }

    /// Null if there are no items.
    fn list(&mut self, items: Vec<Item>) -> Item {
        (!items.is_empty()).then(|| self.nodes.nodes.intern(Node::List(items)))
    }

    fn words(&mut self, words: &[u32]) -> Item {
        let items = words.iter().map(|&word| self.word(word)).collect();
        self.list(items)
    }

    /// Null if every item is.
    fn group(&mut self, items: &[Item]) -> Item {
        items.iter().any(Option::is_some).then(|| self.list(items.to_vec())).flatten()
    }

    fn name(&mut self, name: &'static str, item: Item) {
        self.nodes.named.extend(item.map(|_| (name, vec![item])));
    }

    fn module(&mut self, metadata: &Metadata) {
        let ident = [self.string(concat!("shirr ", env!("CARGO_PKG_VERSION")))];
        let ident = self.group(&ident);
        self.name("llvm.ident", ident);
        for (name, (major, minor)) in [("dx.version", metadata.dxil_version), ("dx.valver", metadata.validator_version)]
        {
            let version = self.words(&[major.into(), minor.into()]);
            self.name(name, version);
        }
        let profile = match metadata.entries[0].stage {
            _ if metadata.library => "lib",
            Stage::Pixel => "ps",
            Stage::Vertex => "vs",
            Stage::Compute => "cs",
        };
        let model = [self.string(profile), self.word(6), self.word(metadata.shader_model.minor().into())];
        let model = self.group(&model);
        self.name("dx.shaderModel", model);
        let classes = Class::ALL.map(|class| {
            let records = metadata
                .resources_of(class)
                .map(|(index, resource)| self.resource(metadata, index, resource))
                .collect();
            self.list(records)
        });
        let resources = self.group(&classes);
        self.name("dx.resources", resources);

        let mut entries = Vec::new();
        if metadata.library {
            let (name, flags) = (self.string(""), self.flags(metadata.flags));
            let record = vec![None, name, None, resources, self.list(flags)];
            entries.push(self.list(record));
        } else {
            let dependencies = self.dependencies(&metadata.entries[0]);
            self.name("dx.viewIdState", dependencies);
        }
        for (entry, index) in metadata.entries.iter().zip(0..) {
            entries.push(self.entry(metadata, entry, index, resources.filter(|_| !metadata.library)));
        }
        self.nodes.named.push(("dx.entryPoints", entries));
    }

    fn resource(&mut self, metadata: &Metadata, index: usize, resource: &Resource) -> Item {
        let (pointer, register) = (self.tables.resource_pointer(index), resource.register);
        let mut items = vec![self.word(metadata.resource_id(index)), self.value(pointer), self.string(&resource.name)];
        items.extend([register.space, register.index, resource.count.unwrap_or(u32::MAX)].map(|word| self.word(word)));
        match register.class {
            Class::Srv => items.extend([self.word(resource.kind as u32), self.word(0)]),
            Class::Uav => {
                items.push(self.word(resource.kind as u32));
                // The other two are a counter and rasterizer order.
                items.extend([resource.coherent, false, false].map(|flag| self.number(Scalar::Bool, flag)));
            }
            Class::Cbv => items.push(self.word(resource.bytes)),
            Class::Sampler => items.push(self.word(resource.comparison.into())),
        }
        let tagged = [
            resource.texel.map(|texel| [0, texel_type(texel)]),
            (resource.kind == ResourceKind::StructuredBuffer).then_some([1, STRIDE]),
            resource.atomics_64.then_some([3, 1]),
        ];
        items.push(self.words(&tagged.into_iter().flatten().flatten().collect::<Vec<_>>()));
        self.list(items)
    }

    fn flags(&mut self, flags: ShaderFlags) -> Vec<Item> {
        if flags.is_empty() {
            Vec::new()
        } else {
            vec![self.word(Property::Flags as u32), self.number(Scalar::U64, flags.bits())]
        }
    }

    fn entry(&mut self, metadata: &Metadata, entry: &Entry, index: u32, resources: Item) -> Item {
        let mut properties = if metadata.library {
            vec![self.word(Property::Stage as u32), self.word(entry.stage as u32)]
        } else {
            self.flags(metadata.flags)
        };
        if let Some(threads) = entry.threads {
            properties.extend([self.word(Property::Threads as u32), self.words(&threads)]);
        }
        properties.extend(match entry.wave_size {
            None => Vec::new(),
            Some(size) if metadata.shader_model.minor() < 8 => {
                vec![self.word(Property::WaveSize as u32), self.words(&[size.min])]
            }
            Some(size) => {
                let range =
                    if size.is_range() { [size.min, size.max, size.preferred.unwrap_or(0)] } else { [size.min, 0, 0] };
                vec![self.word(Property::WaveRange as u32), self.words(&range)]
            }
        });
        let [inputs, outputs] = [&entry.inputs, &entry.outputs].map(|elements| {
            let records = elements.iter().zip(0..).map(|(element, id)| self.element(element, id)).collect();
            self.list(records)
        });
        let pointer = self.tables.pointer(self.tables.functions[Id(index)].signature, 0);
        let function = self.value((pointer, Symbol::Function(index)));
        let record = vec![
            function,
            self.string(&entry.name),
            self.group(&[inputs, outputs, None]),
            resources,
            self.list(properties),
        ];
        self.list(record)
    }

    fn element(&mut self, element: &Element, id: u32) -> Item {
        let [ty, kind, interpolation, columns, first_column] = [
            component_type(element.scalar),
            element.system_value as u32,
            element.interpolation as u32,
            element.columns,
            element.register.map_or(u32::MAX, |_| element.first_column),
        ]
        .map(|byte| self.number(Scalar::U8, byte));
        let [id, rows, register] = [id, 1, element.register.unwrap_or(u32::MAX)].map(|word| self.word(word));
        let (semantic, indices) = (self.string(&element.semantic), self.words(&[element.index]));
        let used = if element.used == 0 { None } else { self.words(&[3, element.used.into()]) };
        self.list(vec![id, semantic, ty, kind, indices, interpolation, rows, columns, register, first_column, used])
    }

    fn dependencies(&mut self, entry: &Entry) -> Item {
        let dependencies = Dependencies::new(entry);
        let [inputs, outputs] = dependencies.scalars;
        if inputs + outputs == 0 {
            return None;
        }
        let words: Vec<u64> = [inputs, outputs].into_iter().chain(dependencies.masks(inputs)).map(u64::from).collect();
        let word = self.tables.scalar(Scalar::U32);
        let ty = self.tables.types.intern(Shape::Array(words.len() as u32, word));
        let array = self.tables.literal(ty, Literal::Data(words));
        let array = [self.value((ty, array))];
        self.group(&array)
    }
}

fn component_type(scalar: Scalar) -> u32 {
    use Scalar::*;
    [Bool, I16, U16, I32, U32, I64, U64, F16, F32, F64]
        .iter()
        .position(|&other| other == scalar)
        .map_or(0, |at| at as u32 + 1)
}

pub(super) fn texel_type(texel: Texel) -> u32 {
    const SNORM: u32 = 13;
    const UNORM: u32 = 14;
    match texel.normalized_from {
        Some(..0) if texel.scalar.is_float() => SNORM,
        Some(_) if texel.scalar.is_float() => UNORM,
        _ => component_type(if texel.scalar.bits() == 64 { Scalar::U32 } else { texel.scalar }),
    }
}
