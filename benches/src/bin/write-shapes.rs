//! `write-shapes N FOLDER`: the source of each generated shader, at size `N`.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use shirr_benches::shapes;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, size, folder] = &env::args().collect::<Vec<_>>()[..] else { Err("usage: write-shapes N FOLDER")? };
    for (extension, shapes) in [("ir", shapes::IR), ("comp", shapes::GLSL), ("wgsl", shapes::WGSL)] {
        for (name, shape) in shapes {
            let path = Path::new(folder).join(name).with_extension(extension);
            fs::write(&path, shape(size.parse()?))?;
            println!("{}", path.display());
        }
    }
    Ok(())
}
