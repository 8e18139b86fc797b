//! The options of single targets. A build without a target has neither its options nor the target.

use shirr::Target;
#[cfg(feature = "dxil")]
use shirr::dxil;
#[cfg(feature = "ptx")]
use shirr::ptx;

#[derive(clap::Args, Default)]
#[group(id = "targets")]
pub struct Arguments {
    #[cfg(feature = "dxil")]
    #[command(flatten)]
    dxil: Dxil,
    #[cfg(feature = "ptx")]
    #[command(flatten)]
    ptx: Ptx,
}

#[cfg(feature = "dxil")]
#[derive(clap::Args, Default)]
#[command(next_help_heading = "DXIL")]
struct Dxil {
    /// The shader model, from 6.0 to 6.8 [default: the lowest that the shader needs]
    #[arg(long, value_name = "6.x")]
    shader_model: Option<dxil::ShaderModel>,
    /// The wave sizes that compute shaders may run with
    #[arg(long, value_name = "MIN[,MAX[,PREFERRED]]")]
    wave_size: Option<dxil::WaveSize>,
    /// Negate the Y of a vertex shader's position
    #[arg(long)]
    flip_y: bool,
    /// A file that says which register each binding takes
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    binding_map: Option<std::path::PathBuf>,
    /// Write all entry points into one library container
    #[arg(long)]
    library: bool,
}

#[cfg(feature = "ptx")]
#[derive(clap::Args, Default)]
#[command(next_help_heading = "PTX")]
struct Ptx {
    /// The oldest GPU architecture to run on [default: sm_75]
    #[arg(long, value_name = "sm_NN")]
    arch: Option<ptx::Arch>,
    /// What an access past the edge of a storage image does [default: zero]
    #[arg(long, value_name = "MODE", value_parser = crate::arguments::one_of(EDGES))]
    surface_edge: Option<ptx::Edge>,
}

#[cfg(feature = "ptx")]
const EDGES: &[(&str, ptx::Edge)] =
    &[("zero", ptx::Edge::Zero), ("clamp", ptx::Edge::Clamp), ("trap", ptx::Edge::Trap)];

impl Arguments {
    pub fn dxil(&self) -> Result<Target, String> {
        cfg_select! {
            feature = "dxil" => {
                let Dxil { shader_model, wave_size, flip_y, ref binding_map, library } = self.dxil;
                let bindings = binding_map.as_deref().map(read_binding_map).transpose()?.unwrap_or_default();
                Ok(Target::Dxil(dxil::Options { shader_model, wave_size, flip_y, bindings, library }))
            }
            _ => { Err("this shirr was built without the `dxil` feature".into()) }
        }
    }

    pub fn ptx(&self) -> Result<Target, String> {
        cfg_select! {
            feature = "ptx" => {
                let (arch, surface_edge) = (self.ptx.arch.unwrap_or_default(), self.ptx.surface_edge.unwrap_or_default());
                Ok(Target::Ptx(ptx::Options { arch, surface_edge }))
            }
            _ => { Err("this shirr was built without the `ptx` feature".into()) }
        }
    }
}

#[cfg(feature = "dxil")]
fn read_binding_map(path: &std::path::Path) -> Result<dxil::BindingMap, String> {
    let text = crate::files::read_text(path)?;
    text.parse().map_err(|error| format!("{}: {error}", path.display()))
}
