//! All requests to the API server go through this module. Objects are plain JSON values, and every call
//! retries temporary errors until the handle's deadline.

mod allocation;
mod api_address;
mod call;
mod config;
mod connections;
mod credentials;
mod discovery;
mod error;
mod facts;
mod handle;
mod identity;
mod kubeconfig;
mod limit;
mod list;
mod manifest;
mod request;
mod resource;
mod served;
mod tls;
mod transport;
mod verbs;
mod watch;
mod watch_limit;

pub use config::{Connection, Direct};
pub use credentials::TokenSource;
pub use error::{ApiError, Cause};
pub use handle::Cluster;
pub use resource::{ObjectRef, Query, Resource};
pub use verbs::{Edited, MANAGER, WriteOptions};
pub use watch::{Update, Watch};
