//! Narrows a module to what the options ask for: one entry point, and values for its constants.

use shirr_ir::{Module, Result, bail, error};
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
    let must_choose = options.target.holds_one_entry_point() && module.entry_points.len() > 1;
    if options.entry.is_some() || options.stage.is_some() || must_choose {
        passes::keep_entry_point(module, chosen_entry_point(module, options)?);
    }
    Ok(())
}

/// The module that WGSL stands for, with the options' values for its overrides.
#[cfg(feature = "wgsl")]
pub(crate) fn with_overrides(source: &shirr_front::wgsl::Source, options: &Options) -> Result<Module> {
    let has_id = |&&(id, _): &&(u32, _)| source.overrides().iter().any(|known| known.id == Some(id));
    let defaults = options.defaults.iter().filter(has_id).map(|&(id, value)| (ConstantKey::Id(id), value));
    let mut values = Vec::new();
    for (key, value) in defaults.chain(options.constants.iter().cloned()) {
        let known = source.overrides().iter().find(|known| key.names(known.id, &known.name));
        // The reader refuses an unknown key, and lists the known ones.
        known.map(|known| value.encode_for(&key, known.ty)).transpose()?;
        let number = match value {
            ConstantValue::Bool(value) => u8::from(value).into(),
            ConstantValue::Int(value) => value as f64,
            ConstantValue::Float(value) => value,
        };
        values.push((key.to_string(), number));
    }
    let values: Vec<_> = values.iter().map(|(key, number)| (&key[..], *number)).collect();
    source.module(&values, options.entry.as_deref())
}

fn find<'a>(known: &'a [reflection::Constant], key: &ConstantKey) -> Result<&'a reflection::Constant> {
    known.iter().find(|constant| key.names(Some(constant.id), &constant.name)).ok_or_else(|| {
        let known = list(known.iter().map(|constant| match &constant.name[..] {
            "" => constant.id.to_string(),
            name => format!("{} (`{name}`)", constant.id),
        }));
        error!(Options, "there is no specialization constant `{key}`; the module has {known}")
    })
}

fn encode(constant: &reflection::Constant, value: ConstantValue) -> Result<(u32, u64)> {
    Ok((constant.id, value.encode_for(&constant.id.into(), constant.scalar)?))
}

fn chosen_entry_point(module: &Module, options: &Options) -> Result<usize> {
    let mut fitting = module.entry_points.iter().enumerate().filter(|(_, entry)| {
        options.entry.as_ref().is_none_or(|name| *name == entry.name)
            && options.stage.is_none_or(|stage| stage == entry.stage)
    });
    let problem = match (fitting.next(), fitting.next()) {
        (Some((index, _)), None) => return Ok(index),
        (None, _) => "there is no",
        _ => "choose one: there is more than one",
    };
    let stage = options.stage.map_or(String::new(), |stage| format!(" {stage:?}"));
    let name = options.entry.as_ref().map_or(String::new(), |name| format!(" `{name}`"));
    let known = list(module.entry_points.iter().map(|entry| format!("`{}` ({:?})", entry.name, entry.stage)));
    bail!(Options, "{problem}{stage} entry point{name}; the module has {known}")
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.reduce(|list, item| list + ", " + &item).unwrap_or("none".into())
}
