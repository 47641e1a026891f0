//! What the tests share: the binary, temporary files, real clusters, and the servers around them.

mod audit;
mod command;
mod crd;
mod files;
mod git;
mod kubectl;
mod lab;
mod moto;
mod node;
pub mod proxy;
mod registry;
mod seed;
mod wait;

pub use audit::{AuditEvent, AuditMark};
pub use command::{Cmd, Outcome, Running, Signal, binary, cluster_init};
pub use crd::open_crd;
pub use files::{Folder, folder, project_path, tool, upstream};
pub use git::{FROM_GIT, GitRepo};
pub use lab::{API_URL, Lab, NODE_IP};
pub use moto::Moto;
pub use node::{FinishedJob, IMAGE};
pub use registry::{KeyPair, Registry};
pub use seed::seed;
pub use wait::{eventually, eventually_some, times_out_on};
