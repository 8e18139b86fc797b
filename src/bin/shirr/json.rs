//! `--reflect`: the library's reflection as JSON. The names of the fields are the library's.

use std::fmt::Debug;

use serde_json::{Value, json};
use shirr::{ConstantValue, DataType, Varying};

use crate::arguments::stage_name;
use crate::job::Record;

/// An object with the named fields of a struct, each as it is or through a function.
macro_rules! fields {
    ($from:expr => $($field:ident $(: $convert:expr)?),*) => {
        json!({ $(stringify!($field): $($convert)?(&$from.$field)),* })
    };
}

/// Says which output an object is about.
pub fn heading(record: &Record) -> Value {
    let output = record.output.as_ref().map(|path| path.to_string_lossy());
    json!({ "input": record.input, "output": output, "target": record.format.name() })
}

pub fn reflection(record: &Record) -> Value {
    let (mut object, reflection) = (heading(record), &record.reflection);
    object["entry_points"] = each(&reflection.entry_points, |entry| {
        let mut object = fields!(entry => name, workgroup_size, workgroup_size_ids, bindings);
        object["stage"] = stage_name(entry.stage).into();
        object["inputs"] = each(&entry.inputs, varying);
        object["outputs"] = each(&entry.outputs, varying);
        object["push_constants"] = entry.push_constants.as_ref().map(data_type).into();
        object
    });
    object["bindings"] = each(
        &reflection.bindings,
        |binding| fields!(binding => name, set, binding, kind: name, count, writable, ty: data_type),
    );
    object["constants"] =
        each(&reflection.constants, |constant| fields!(constant => name, id, scalar: name, default: value));
    object["structs"] = each(&reflection.structs, |declared| {
        let mut object = fields!(declared => name, size);
        object["members"] = each(&declared.members, |member| fields!(member => name, offset, ty: data_type));
        object
    });
    #[cfg(feature = "dxil")]
    if let Some(metadata) = &reflection.dxil {
        object["dxil"] = dxil::metadata(metadata);
    }
    #[cfg(feature = "ptx")]
    if !reflection.kernels.is_empty() {
        object["kernels"] = each(&reflection.kernels, kernel);
    }
    object
}

fn each<T>(items: &[T], convert: impl Fn(&T) -> Value) -> Value {
    items.iter().map(convert).collect()
}

/// An enum's variant, by its name in the library.
fn name(variant: &impl Debug) -> Value {
    format!("{variant:?}").into()
}

fn value(value: &ConstantValue) -> Value {
    match *value {
        ConstantValue::Bool(value) => value.into(),
        ConstantValue::Int(value) => serde_json::Number::from_i128(value).into(),
        ConstantValue::Float(value) if value.is_finite() => value.into(),
        ConstantValue::Float(value) => value.to_string().into(),
    }
}

fn varying(varying: &Varying) -> Value {
    let mut object = fields!(varying => name, location, component, flat, ty: data_type);
    object["built_in"] = varying.built_in.as_ref().map(name).into();
    object
}

fn data_type(ty: &DataType) -> Value {
    match ty {
        DataType::Vector { scalar, lanes } => json!({ "kind": "Vector", "scalar": name(scalar), "lanes": lanes }),
        DataType::Matrix { scalar, columns, rows, row_major, stride } => json!({
            "kind": "Matrix", "scalar": name(scalar), "columns": columns, "rows": rows, "row_major": row_major,
            "stride": stride,
        }),
        DataType::Array { element, length, stride } => {
            json!({ "kind": "Array", "element": data_type(element), "length": length, "stride": stride })
        }
        DataType::Struct(index) => json!({ "kind": "Struct", "index": index }),
        DataType::Image(image) => {
            let mut object =
                fields!(image => texel: name, dim: name, depth, arrayed, multisampled, storage, format: name);
            object["kind"] = "Image".into();
            object
        }
        other => json!({ "kind": name(other) }),
    }
}

#[cfg(feature = "ptx")]
fn kernel(kernel: &shirr::ptx::Kernel) -> Value {
    use shirr::ptx::{Binding, ParameterKind::*};
    let place = |place: Binding| fields!(place => set, binding);
    let resource =
        |kind, at: Binding, array| json!({ "kind": kind, "set": at.set, "binding": at.binding, "array": array });
    let mut object = fields!(kernel => name, entry_point, block_size);
    object["parameters"] = each(&kernel.parameters, |parameter| {
        let mut object = match parameter.kind {
            Buffer { binding, array } => resource("Buffer", binding, array),
            Surface { binding, array } => resource("Surface", binding, array),
            Texture { binding, array, .. } => resource("Texture", binding, array),
            Length { binding, array } => resource("Length", binding, array),
            PushConstants { size } => json!({ "kind": "PushConstants", "size": size }),
        };
        if let Texture { sampler, .. } = parameter.kind {
            object["sampler"] = sampler.map(place).into();
        }
        object["name"] = parameter.name.as_str().into();
        object
    });
    object
}

#[cfg(feature = "dxil")]
mod dxil {
    use shirr::dxil::{Element, Entry, Metadata, Resource, ShaderFlags};

    use super::*;

    pub fn metadata(metadata: &Metadata) -> Value {
        let mut object =
            fields!(metadata => shader_model: text, dxil_version, validator_version, library, flags: flags);
        object["resources"] = each(&metadata.resources, resource);
        object["entries"] = each(&metadata.entries, entry);
        object
    }

    fn text(item: &impl ToString) -> Value {
        item.to_string().into()
    }

    fn flags(flags: &ShaderFlags) -> Value {
        flags.iter_names().map(|(name, _)| name).collect()
    }

    fn resource(resource: &Resource) -> Value {
        let mut object = fields!(resource => name, source: text, count, kind: name, bytes, comparison, coherent);
        object["register"] = fields!(resource.register => class: name, space, index);
        object
    }

    fn entry(entry: &Entry) -> Value {
        let element = |element: &Element| {
            fields!(element => semantic, index, system_value: name, scalar: name, interpolation: name, register,
                first_column, columns)
        };
        let mut object =
            fields!(entry => name, stage: text, threads, shared_bytes, flags: flags, per_sample, resources);
        object["wave_size"] = entry.wave_size.map(|size| fields!(size => min, max, preferred)).into();
        object["inputs"] = each(&entry.inputs, element);
        object["outputs"] = each(&entry.outputs, element);
        object
    }
}
