//! All that covey does in the user's repository. It adds objects and refs of its own there, and only
//! `apply` writes to their files.

mod apply;
mod branch;
mod create;
mod history;
mod leftovers;
mod packs;
mod snapshot;
mod stamps;

pub use apply::Applied;
pub use create::create_repository;
pub use leftovers::{Leftover, Trace};
pub(crate) use snapshot::is_a_template;
pub use snapshot::{Uncommitted, is_named_like_a_secret};
pub use stamps::CheckoutStamps;
