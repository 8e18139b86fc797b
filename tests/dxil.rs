//! The DXIL target's options and metadata, as a user of the library sees them.
#![cfg(all(feature = "dxil", feature = "wgsl"))]

use shirr::dxil::{BindingMap, Metadata, Options, ShaderFlags, ShaderModel, WaveSize};
use shirr::{Module, Target};

fn metadata(source: &str, entry: Option<&str>, target: Options) -> shirr::Result<Metadata> {
    let options = shirr::Options { entry: entry.map(Into::into), ..shirr::Options::new(Target::Dxil(target)) };
    Ok(Module::from_wgsl(source)?.compile(&options)?.reflection().dxil.clone().expect("metadata"))
}

const SCENE: &str = "
    @group(0) @binding(1) var<uniform> tint: vec4f;
    @group(2) @binding(0) var picture: texture_2d<f32>;
    @group(2) @binding(1) var filtered: sampler;
    @group(1) @binding(0) var<storage> seen: array<f32>;
    @group(1) @binding(0) var<storage, read_write> counts: array<u32>;
    @fragment fn paint(@location(2) @interpolate(linear, centroid) uv: vec2f) -> @location(1) vec4f {
        return textureSample(picture, filtered, uv) * tint * seen[0];
    }
    @compute @workgroup_size(8, 2) fn count(@builtin(num_workgroups) groups: vec3u) { counts[0] = groups.z; }";

#[test]
fn the_metadata_prints_and_a_binding_is_as_its_own_entry_point_declares_it() {
    let listing = "\
shader model 6.0, DXIL 1.0, validator 1.8
flag RAW_BUFFERS
resource t0,space1 x 1: RawBuffer \"seen\" (set 1 binding 0)
resource t0,space2 x 1: Texture2D \"picture\" (set 2 binding 0)
resource b1,space0 x 1: CBuffer \"tint\" (set 0 binding 1)
resource s1,space2 x 1: Sampler \"filtered\" (set 2 binding 1)
pixel shader \"paint\"
  input TEXCOORD2: F32.xy, register 3, NoPerspectiveCentroid
  output SV_Target1: F32.xyzw, register 1
";
    assert_eq!(metadata(SCENE, Some("paint"), Options::default()).unwrap().to_string(), listing);
}

#[test]
fn a_wave_size_raises_the_model_and_wgsl_promises_no_aliases() {
    let options = Options { wave_size: "16,64,32".parse().ok(), ..Options::default() };
    let found = metadata(SCENE, Some("count"), options.clone()).unwrap();
    assert_eq!(
        (found.shader_model, found.flags),
        (ShaderModel::LATEST, ShaderFlags::RAW_BUFFERS | ShaderFlags::NO_ALIAS)
    );
    assert_eq!(found.entries[0].wave_size, Some(WaveSize { min: 16, max: 64, preferred: Some(32) }));
    let error = metadata(SCENE, Some("count"), Options { shader_model: ShaderModel::new(6), ..options }).unwrap_err();
    assert_eq!(error.to_string(), "a range of wave sizes needs shader model 6.8, and 6.6 was asked for");
}

#[test]
fn entry_points_of_a_library_may_differ_in_having_atomics_on_a_shared_float() {
    let source = "
        buffer @b: [f32]
        global @total: Workgroup f32
        compute @plain(2) { %x = load @total; store @b[0, 0], %x }
        compute @adding(2) { %x = atomic.fadd @total, Workgroup, 0, 1.0; store @b[0, 0], %x }";
    let target = Target::Dxil(Options { library: true, ..Options::default() });
    let options = shirr::Options { check_passes: true, ..shirr::Options::new(target) };
    let output = Module::from_text(source).unwrap().compile(&options).unwrap();
    assert!(
        output.reflection().dxil.iter().flat_map(|found| &found.entries).map(|entry| entry.shared_bytes).eq([4, 4])
    );
}

#[test]
fn maps_place_resources_however_the_file_was_saved() {
    for (map, registers) in [
        ("", "u0,space1 b1,space1000"),
        ("1.0 u7,space3\nsystem_values b2", "u7,space3 b2,space0"),
        ("\u{feff}1.0 U7,SPACE3 # sink\r\n\r\nSystem_Values B2\r\n", "u7,space3 b2,space0"),
        ("wgpu\nimmediates\n1.0 storage\n0.3 storage_texture count=4\n0.0 uniform", "u4,space0 b2,space1"),
    ] {
        let found =
            metadata(SCENE, Some("count"), Options { bindings: map.parse().unwrap(), ..Options::default() }).unwrap();
        let found: Vec<String> = found.resources.iter().map(|resource| resource.register.to_string()).collect();
        assert_eq!(found.join(" "), registers, "{map}");
    }
}

#[test]
fn bad_options_say_what_is_wrong() {
    let map = |text: &str| text.parse::<BindingMap>().unwrap_err().to_string();
    for (found, expected) in [
        (map("0.0 t1\n0.1 x2"), "line 2: `x2` is no register"),
        (map("0.0 t1\n0.0 t2"), "line 2: a second line for set 0 binding 0"),
        (map("camera b0"), "line 1: `camera` is neither SET.BINDING nor a keyword"),
        (map("0.0"), "line 1: `0.0` needs a register"),
        (map("0.0 t0 count=0"), "line 1: `count=0` needs a whole number above zero"),
        (map("wgpu\n0.0 buffer"), "line 2: `0.0` needs one of: uniform,"),
        ("6.9".parse::<ShaderModel>().unwrap_err().to_string(), "`6.9` is no shader model from 6.0 to 6.8"),
        ("48".parse::<WaveSize>().unwrap_err().to_string(), "a wave size is a power of two"),
        ("64,16".parse::<WaveSize>().unwrap_err().to_string(), "wave sizes must be in order"),
    ] {
        assert!(found.starts_with(expected), "{found}");
    }
}
