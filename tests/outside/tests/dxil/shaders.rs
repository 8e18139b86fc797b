//! The GLSL shaders in `shaders/`. Each says what is expected of it:
//!
//! | Line | Meaning |
//! |---|---|
//! | `// model: 6.2` | The lowest shader model. It is valid there and in every later one, alone and as a library. |
//! | `// expands` | Earlier models are not refused. |
//! | `// check: TEXT` | The listing has this text. |
//! | `// run` | On the device it writes the same bits as its source. A pixel shader is drawn with `triangle.vert`. |
//! | `// error: TEXT` | It is refused with this text. |

use std::path::Path;

use shirr::dxil::{self, ShaderModel};
use shirr::ir::interpret::{Inputs, Outputs, Slot};
use shirr::{Level, Module, Options};
use shirr_outside::{Checked, device, dxc, glsl};

use crate::{compile, metadata, options, same};

pub struct Shader {
    pub name: String,
    source: String,
}

pub fn all() -> Checked<Vec<Shader>> {
    let files = std::fs::read_dir(folder()).map_err(|error| error.to_string())?;
    let mut names: Vec<String> = files.flatten().map(|file| file.file_name().display().to_string()).collect();
    names.sort();
    names.iter().map(|name| Shader::open(name)).collect()
}

fn folder() -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/dxil/shaders")
}

impl Shader {
    pub fn open(name: &str) -> Checked<Self> {
        let source = std::fs::read_to_string(folder().join(name)).map_err(|error| format!("{name}: {error}"))?;
        Ok(Self { name: name.into(), source })
    }

    pub fn directives(&self, key: &str) -> impl Iterator<Item = &str> {
        self.source.lines().filter_map(move |line| line.strip_prefix("// ")?.strip_prefix(key)).map(str::trim)
    }

    pub fn spirv(&self) -> Checked<Vec<u8>> {
        glsl(&self.source, self.name.rsplit('.').next().unwrap_or_default(), &["-g"])
    }

    pub fn module(&self) -> Checked<Module> {
        Module::from_spirv(&self.spirv()?).map_err(|error| error.to_string())
    }

    pub fn check(&self) -> Checked {
        let (module, default) = (self.module()?, options(Default::default()));
        if let Some(text) = self.directives("error:").next() {
            return refuses(&module, &default, text);
        }
        let output = compile(&module, &default)?;
        let (lowest, listing) = (metadata(&output).shader_model, dxc::disassemble(output.bytes())?);
        same("the shader model", Some(&*lowest.to_string()), self.directives("model:").next())?;
        if let Some(text) = self.directives("check:").find(|text| !listing.contains(text)) {
            return Err(format!("`{text}` is not in:\n{listing}"));
        }
        for model in (0..).map_while(ShaderModel::new) {
            let target = |library| options(dxil::Options { shader_model: Some(model), library, ..Default::default() });
            if model >= lowest {
                compile(&module, &target(false)).map_err(|why| format!("at {model}: {why}"))?;
            } else if self.directives("expands").next().is_none() {
                refuses(&module, &target(false), "needs shader model")?;
            }
            if model >= lowest && model.minor() >= 3 {
                compile(&module, &target(true)).map_err(|why| format!("as a library at {model}: {why}"))?;
            }
        }
        let unoptimized = Options { level: Level::None, preserve_bindings: true, ..default.clone() };
        compile(&module, &unoptimized).map_err(|why| format!("at -O0: {why}"))?;
        let latest = options(dxil::Options { shader_model: Some(ShaderModel::LATEST), ..Default::default() });
        self.directives("run").try_for_each(|_| self.run(&[default.clone(), unoptimized.clone(), latest.clone()]))
    }

    fn run(&self, variants: &[Options]) -> Checked {
        let (spirv, vertex) = (self.spirv()?, Self::open("triangle.vert")?);
        let ir = shirr_front::read_spirv(&spirv).map_err(|error| error.to_string())?;
        let (mut inputs, draws) = (Inputs::seeded(&ir, &ir.entry_points[0], 1), self.name.ends_with(".frag"));
        inputs.invocations = 3;
        let expected = if draws {
            device::draw(&vertex.spirv()?, &spirv, &inputs)
        } else {
            device::dispatch(&spirv, "main", &inputs)
        }?;
        let before =
            |slot: &Slot, at: usize| inputs.memory.get(slot).and_then(|bytes| bytes.get(at)).copied().unwrap_or(0);
        if expected
            .memory
            .iter()
            .all(|(slot, bytes)| bytes.iter().enumerate().all(|(at, &byte)| byte == Some(before(slot, at))))
        {
            return Err("the shader writes nothing".into());
        }
        variants.iter().try_for_each(|options| {
            let translate =
                |shader: &Self| shirr_outside::dxil::translate(compile(&shader.module()?, options)?.bytes());
            let found = match draws {
                true => shirr_outside::dxil::draw(&translate(&vertex)?, &translate(self)?, &inputs),
                false => shirr_outside::dxil::dispatch(&translate(self)?, &inputs),
            };
            same_memory(&found?, &expected).map_err(|why| format!("{why}, with {options:?}"))
        })
    }
}

fn same_memory(found: &Outputs, expected: &Outputs) -> Checked {
    for (slot, bytes) in &expected.memory {
        let words = found.memory.get(slot).into_iter().flat_map(|bytes| bytes.chunks(4));
        for (index, (found, expected)) in words.zip(bytes.chunks(4)).enumerate() {
            same(&format!("word {index} of {slot:?}"), found, expected)?;
        }
    }
    Ok(())
}

pub fn refuses(module: &Module, options: &Options, text: &str) -> Checked {
    match module.compile(options) {
        Err(error) if error.to_string().contains(text) => Ok(()),
        other => Err(format!("expected an error with `{text}`, and got {:?}", other.err())),
    }
}
