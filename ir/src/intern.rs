//! An arena in which equal things share one id.

use std::hash::{BuildHasher, Hash};
use std::ops::Index;

use cranelift_entity::{EntityRef, PrimaryMap};
use hashbrown::{DefaultHashBuilder, HashTable};

/// An arena in which equal things share one id. Ids count up in order of first appearance.
#[derive(Clone, Debug)]
pub struct Interner<K: EntityRef, V> {
    items: PrimaryMap<K, V>,
    ids: HashTable<K>,
    hasher: DefaultHashBuilder,
}

impl<K: EntityRef, V> Default for Interner<K, V> {
    fn default() -> Self {
        Self::with_unlisted(Vec::new())
    }
}

impl<K: EntityRef, V> Interner<K, V> {
    /// Starts with items whose ids the owner computes, and never asks [`Self::intern`] for.
    pub(crate) fn with_unlisted(items: Vec<V>) -> Self {
        Self { items: items.into(), ids: HashTable::new(), hasher: DefaultHashBuilder::default() }
    }

    /// How many ids there are.
    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// Whether there are no ids.
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Every id with its item, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (K, &V)> {
        self.items.iter()
    }
}

impl<K: EntityRef, V: Hash + Eq> Interner<K, V> {
    /// The id of `item`, new if need be.
    pub fn intern(&mut self, item: V) -> K {
        let Self { items, ids, hasher } = self;
        let entry = ids.entry(hasher.hash_one(&item), |&id| items[id] == item, |&id| hasher.hash_one(&items[id]));
        *entry.or_insert_with(|| items.push(item)).get()
    }

    /// Makes room for this many more items.
    pub fn reserve(&mut self, count: usize) {
        let Self { items, ids, hasher } = self;
        ids.reserve(count, |&id| hasher.hash_one(&items[id]));
        items.reserve(count);
    }

    /// Changes what `id` stands for wherever it is mentioned, and returns the id under which `item` is interned.
    pub fn redefine(&mut self, id: K, item: V) -> K
    where
        V: Clone,
    {
        if let Ok(entry) = self.ids.find_entry(self.hasher.hash_one(&self.items[id]), |&other| other == id) {
            entry.remove();
        }
        self.items[id] = item.clone();
        self.intern(item)
    }
}

impl<K: EntityRef, V> Index<K> for Interner<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, id: K) -> &V {
        &self.items[id]
    }
}
