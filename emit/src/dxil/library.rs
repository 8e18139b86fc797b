//! `RDAT`: a library's resources and functions, as the runtime reads them.

use hashbrown::HashMap;
use shirr_lower::dxil::{Entry, Metadata};

use super::container::{Bytes, put_parts};
use super::features;
use super::pipeline::CLASSES;

const VERSION: u32 = 0x10;
const STRINGS: u32 = 1;
const INDEX_LISTS: u32 = 2;
const RESOURCES: u32 = 3;
const FUNCTIONS: u32 = 4;
/// A reference to nothing.
const NULL: u32 = u32::MAX;

const USES_DERIVATIVES: u32 = 1 << 8;
const NEEDS_GROUP: u32 = 1 << 9;

/// The tables that records refer to. Each holds equal things once.
struct Shared<'a> {
    strings: Vec<u8>,
    string_offsets: HashMap<&'a str, u32>,
    lists: Vec<u8>,
    list_offsets: HashMap<Vec<u32>, u32>,
}

impl<'a> Shared<'a> {
    fn string(&mut self, text: &'a str) -> u32 {
        *self.string_offsets.entry(text).or_insert_with(|| self.strings.put_string(text))
    }

    fn list(&mut self, list: Vec<u32>) -> u32 {
        if list.is_empty() {
            return NULL;
        }
        *self.list_offsets.entry(list).or_insert_with_key(|list| {
            let offset = self.lists.len() as u32 / 4;
            self.lists.put(&[list.len() as u32]);
            self.lists.put(list);
            offset
        })
    }
}

pub(super) fn runtime_data(metadata: &Metadata) -> Vec<u8> {
    let mut shared =
        Shared { strings: Vec::new(), string_offsets: HashMap::new(), lists: Vec::new(), list_offsets: HashMap::new() };
    shared.string("");
    let (mut resources, mut rows) = (Vec::new(), vec![0; metadata.resources.len()]);
    for ((index, resource), row) in CLASSES.into_iter().flat_map(|class| metadata.resources_of(class)).zip(0..) {
        let (register, marks) = (resource.register, u32::from(resource.coherent) | u32::from(resource.atomics_64) << 4);
        rows[index] = row;
        resources.push([
            register.class as u32,
            resource.kind as u32,
            metadata.resource_id(index),
            register.space,
            register.index,
            resource.last_register(),
            shared.string(&resource.name),
            marks,
        ]);
    }
    let functions: Vec<_> = metadata.entries.iter().map(|entry| function(entry, &rows, &mut shared)).collect();
    shared.strings.pad();

    let parts = [
        (STRINGS, shared.strings),
        (RESOURCES, table(&resources)),
        (FUNCTIONS, table(&functions)),
        (INDEX_LISTS, shared.lists),
    ];
    let parts: Vec<_> =
        parts.iter().filter(|(_, part)| !part.is_empty()).map(|(tag, part)| (*tag, &part[..])).collect();
    let mut data = Vec::new();
    data.put(&[VERSION]);
    put_parts(&mut data, parts.into_iter());
    data
}

fn function<'a>(entry: &'a Entry, rows: &[u32], shared: &mut Shared<'a>) -> [u32; 13] {
    let mut used: Vec<u32> = entry.resources.iter().map(|&index| rows[index]).collect();
    used.sort_unstable();
    let (name, used, stage) = (shared.string(&entry.name), shared.list(used), entry.stage as u32);
    let needs_group = entry.synchronizes || entry.shared_bytes > 0;
    let optional = u32::from(entry.uses_derivatives) * USES_DERIVATIVES + u32::from(needs_group) * NEEDS_GROUP;
    let target = stage << 16 | 6 << 4 | u32::from(entry.lowest_model.minor());
    let lanes = entry.wave_size.map_or(0, |size| size.min | size.max << 8);
    // After the resources come the functions that it calls, and after the stage the sizes of a ray's data.
    [name, name, used, NULL, stage, 0, 0, features(entry.flags) as u32, optional, 1 << stage, target, lanes, NULL]
}

fn table<const WORDS: usize>(records: &[[u32; WORDS]]) -> Vec<u8> {
    let mut table = Vec::new();
    if !records.is_empty() {
        table.put(&[records.len() as u32, 4 * WORDS as u32]);
        table.put(records.as_flattened());
    }
    table
}
