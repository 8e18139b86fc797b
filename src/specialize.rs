//! Narrows a module to what the options ask for: one entry point, and values for its constants.

use shirr_ir::{Constant, Module, Result, bail, error};
use shirr_rewrite::passes;

use crate::{ConstantKey, ConstantValue, Options, describe, reflection};

/// `constants` are the values that the reader has not used up.
pub(crate) fn specialize(
    module: &mut Module,
    options: &Options,
    constants: &[(ConstantKey, ConstantValue)],
) -> Result<()> {
    module.no_alias |= options.no_alias;
    let freezes = options.freeze_constants || !options.target.has_constants();
    if freezes || !constants.is_empty() || !options.defaults.is_empty() {
        let known = describe::constants(module);
        let values = constants.iter().map(|(key, value)| encode(find(&known, key)?, *value));
        let values = values.collect::<Result<Vec<_>>>()?;
        let defaults = options.defaults.iter().filter_map(|&(id, value)| {
            known.iter().find(|constant| constant.id == id).map(|constant| encode(constant, value))
        });
        passes::set_spec_defaults(module, &defaults.collect::<Result<Vec<_>>>()?)?;
        passes::specialize(module, &values, freezes)?;
    }
    if options.preserve_constants {
        let specs = module.constants.iter().filter(|(_, constant)| matches!(constant, Constant::Spec(_)));
        module.notes.extend(specs.map(|(id, _)| id));
    }
    if options.entry.is_some() || options.stage.is_some() {
        passes::keep_entry_point(module, chosen_entry_point(module, options)?);
    }
    Ok(())
}

fn find<'a>(known: &'a [reflection::Constant], key: &ConstantKey) -> Result<&'a reflection::Constant> {
    let found = known.iter().find(|constant| match key {
        ConstantKey::Id(id) => constant.id == *id,
        ConstantKey::Name(name) => constant.name == *name && !name.is_empty(),
    });
    found.ok_or_else(|| {
        let known = list(known.iter().map(|constant| match &constant.name[..] {
            "" => constant.id.to_string(),
            name => format!("{} (`{name}`)", constant.id),
        }));
        error!(Options, "there is no specialization constant {key}; the module has {known}")
    })
}

fn encode(&reflection::Constant { id, scalar, .. }: &reflection::Constant, value: ConstantValue) -> Result<(u32, u64)> {
    let bits = value.encode(scalar);
    Ok((id, bits.ok_or_else(|| error!(Options, "{value} does not fit constant {id}, whose type is {scalar:?}"))?))
}

fn chosen_entry_point(module: &Module, options: &Options) -> Result<usize> {
    let mut fitting = module.entry_points.iter().enumerate().filter(|(_, entry)| {
        options.entry.as_ref().is_none_or(|name| *name == entry.name)
            && options.stage.is_none_or(|stage| stage == entry.stage)
    });
    let problem = match (fitting.next(), fitting.next()) {
        (Some((index, _)), None) => return Ok(index),
        (None, _) => "there is no",
        _ => "there is more than one",
    };
    let stage = options.stage.map_or(String::new(), |stage| format!(" {stage:?}"));
    let name = options.entry.as_ref().map_or(String::new(), |name| format!(" `{name}`"));
    let known = list(module.entry_points.iter().map(|entry| format!("`{}` ({:?})", entry.name, entry.stage)));
    bail!(Options, "{problem}{stage} entry point{name}; the module has {known}")
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.reduce(|list, item| list + ", " + &item).unwrap_or("none".into())
}
