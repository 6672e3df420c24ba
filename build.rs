//! Generates the gRPC code with protox, so that a build needs no `protoc`, and gives GateService's messages a JSON form.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;
use prost_types::{
    FieldDescriptorProto, FileDescriptorProto,
    field_descriptor_proto::{Label, Type},
};
use tonic_prost_build::Builder;

const DERIVE: &str = "#[derive(serde::Serialize, serde::Deserialize)]";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files = ["gate", "review", "admin"].map(|name| format!("askfirst/v1/{name}.proto"));
    let descriptors = protox::compile(files, ["proto"])?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), descriptors.encode_to_vec())?;
    // Tests, benchmarks and examples take the plain code, as any client would generate it.
    let builder = tonic_prost_build::configure().btree_map(".");
    builder.clone().compile_fds(descriptors.clone())?;
    fs::create_dir_all(out.join("with_json"))?;
    let gate = descriptors.file.iter().find(|file| file.name().ends_with("/gate.proto")).ok_or("no gate.proto")?;
    with_json(builder.out_dir(out.join("with_json")), gate).compile_fds(descriptors)?;
    Ok(())
}

fn with_json(mut builder: Builder, file: &FileDescriptorProto) -> Builder {
    for choice in &file.enum_type {
        let path = format!(".askfirst.v1.{}", choice.name());
        builder = builder.enum_attribute(path, format!(r#"{DERIVE} #[serde(rename_all = "snake_case")]"#));
    }
    for message in &file.message_type {
        let path = format!(".askfirst.v1.{}", message.name());
        builder = builder.message_attribute(&path, format!("{DERIVE} #[serde(default, deny_unknown_fields)]"));
        for (name, form) in message.field.iter().filter_map(|field| Some((field.name(), json_form(field)?))) {
            builder = builder.field_attribute(format!("{path}.{name}"), format!("#[serde({form})]"));
        }
    }
    builder
}

/// Names the codec in `api::json_form` for a field that JSON writes in another way than Rust holds it.
fn json_form(field: &FieldDescriptorProto) -> Option<String> {
    let with = |codec: &str| format!(r#"with = "crate::api::json_form::{codec}""#);
    let (name, type_name) = (field.name(), field.type_name().rsplit('.').next().unwrap_or_default());
    Some(match field.r#type() {
        Type::Enum if field.label() == Label::Repeated => with(&format!("Words::<{type_name}>")),
        Type::Enum => with(&format!("Word::<{type_name}>")),
        Type::Message if ["Duration", "Timestamp"].contains(&type_name) => with(type_name),
        Type::String => {
            format!(r#"rename = "{}", alias = "{name}", {}"#, name.strip_suffix("_json")?, with("Embedded"))
        }
        _ => return None,
    })
}
