//! Reads YAML and JSON the way kubectl does, and prints YAML that kubectl reads back unchanged.

mod dialect;
mod document;
mod encoding;
mod events;
mod fault;
mod lenient;
pub mod limits;
mod marks;
mod meter;
mod objects;
mod pointers;
mod print;
mod reader;
mod scalar;
mod sections;
mod snippet;
pub mod sops;
mod survey;
mod text;

pub use document::Document;
pub use objects::objects_of_each;
pub use pointers::{is_within, pointer, segments};
pub use print::print;
pub use text::Text;
