//! What each id stands for, in one dense table.

use shirr_ir::{Const, Error, Flags, Func, Place, Result, Text, Type, Value, bail, error};

use super::MAX_ID_BOUND;
use super::binary::Words;

/// What an id has been defined as.
#[derive(Clone, Copy, PartialEq)]
pub enum Definition {
    Nothing,
    Type(Type),
    /// A pointer type that may be used early. It holds the offset of its `OpTypePointer`, once that has been seen.
    ForwardPointer(u32),
    /// A struct that a forward pointer points to, and whose members are yet to come.
    PromisedStruct(Type),
    /// The offset of an `OpTypeFunction`.
    Signature(u32),
    Const(Const),
    /// A value of some function, counting the instructions of all functions so far.
    Local(u32),
    /// A block, by its index in the outline.
    Label(u32),
    Function(Func),
    /// An extended instruction set, by the order of import.
    Set(u32),
    /// A string or a piece of debug information.
    Note(Const),
}

/// All that is known about one id.
#[derive(Clone, Copy)]
pub struct Entry {
    pub definition: Definition,
    /// The type of a value, with its sign.
    pub declared: Type,
    pub name: Option<Text>,
    /// One more than the index of its last annotation, or zero.
    pub last_annotation: u32,
    pub flags: Flags,
    /// Whether it has decorations that are neither flags nor hints.
    pub has_other_decorations: bool,
    /// How deeply a type nests.
    pub depth: u8,
}

const UNUSED: Entry = Entry {
    definition: Definition::Nothing,
    declared: Type::VOID,
    name: None,
    last_annotation: 0,
    flags: Flags::empty(),
    has_other_decorations: false,
    depth: 0,
};

/// The ids of a module.
pub struct Ids {
    entries: Vec<Entry>,
    bound: u32,
    /// How many instructions the functions before the current one have.
    pub first_local: u32,
}

impl Ids {
    pub fn new(words: Words) -> Result<Self> {
        let (bound, size) = (words.0[3], words.0.len() as u32);
        if bound > MAX_ID_BOUND.max(size) {
            return Err(error!(Limit, "the id bound is {bound}, and the limit is {MAX_ID_BOUND}").at(Place::Word(3)));
        }
        // The bound is only a claim, so the table starts no larger than the module could fill.
        Ok(Self { entries: vec![UNUSED; bound.min(size) as usize], bound, first_local: 0 })
    }

    #[inline]
    pub fn get(&self, id: u32) -> &Entry {
        self.entries.get(id as usize).unwrap_or(&UNUSED)
    }

    #[inline]
    pub fn entry(&mut self, id: u32) -> Result<&mut Entry> {
        if id == 0 || id as usize >= self.entries.len() {
            self.grow(id)?;
        }
        Ok(&mut self.entries[id as usize])
    }

    #[cold]
    fn grow(&mut self, id: u32) -> Result<()> {
        if id == 0 || id >= self.bound {
            bail!(Invalid, "%{id} is not between 0 and the module's id bound, {}", self.bound);
        }
        self.entries.resize(id as usize + 1, UNUSED);
        Ok(())
    }

    /// Gives an id its one definition.
    #[inline]
    pub fn define(&mut self, id: u32, definition: Definition) -> Result<&mut Entry> {
        let entry = self.entry(id)?;
        if !matches!(entry.definition, Definition::Nothing) {
            bail!(Invalid, "%{id} is defined twice");
        }
        entry.definition = definition;
        Ok(entry)
    }

    /// Defines an id as a constant or a value of the current function.
    #[inline]
    pub fn define_value(&mut self, id: u32, declared: Type, value: Value) -> Result<&mut Entry> {
        let local = || Definition::Local(self.first_local + value.index() as u32);
        let entry = self.define(id, value.as_const().map_or_else(local, Definition::Const))?;
        entry.declared = declared;
        Ok(entry)
    }

    #[inline]
    pub fn ty(&self, id: u32) -> Result<Type> {
        if let Definition::Type(ty) = self.get(id).definition { Ok(ty) } else { Err(self.is_not(id, "a type")) }
    }

    #[inline]
    pub fn value(&self, id: u32) -> Result<Value> {
        self.visible_value(id).ok_or_else(|| self.is_no_value(id))
    }

    /// The constant or value of the current function that an id stands for.
    #[inline]
    pub fn visible_value(&self, id: u32) -> Option<Value> {
        match self.entries.get(id as usize)?.definition {
            Definition::Local(at) => at.checked_sub(self.first_local).map(|index| Value::local(index as usize)),
            Definition::Const(constant) => Some(constant.into()),
            _ => None,
        }
    }

    pub fn constant(&self, id: u32) -> Result<Const> {
        if let Definition::Const(it) = self.get(id).definition { Ok(it) } else { Err(self.is_not(id, "a constant")) }
    }

    pub fn function(&self, id: u32) -> Result<Func> {
        if let Definition::Function(it) = self.get(id).definition { Ok(it) } else { Err(self.is_not(id, "a function")) }
    }

    pub fn is_no_value(&self, id: u32) -> Error {
        self.is_not(id, "a value that can be used here")
    }

    /// The error for an id of the wrong kind.
    #[cold]
    pub fn is_not(&self, id: u32, what: &str) -> Error {
        match self.get(id).definition {
            Definition::Nothing => error!(Invalid, "%{id} is used before it is defined"),
            _ => error!(Invalid, "%{id} is not {what}"),
        }
    }
}
