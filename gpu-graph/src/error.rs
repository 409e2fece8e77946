//! The one error type.

use std::any::Any;
use std::fmt;
use std::iter::successors;
use std::sync::Arc;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error of the user's own code.
pub(crate) type Foreign = Box<dyn std::error::Error + Send + Sync>;

/// What went wrong, where, and what to do about it.
///
/// If a host stage or a trigger failed with an error of yours, [`source`](std::error::Error::source)
/// returns that error, ready to downcast. `{}` leaves it out, so that a report of the chain has it
/// once; `{:#}` and `{:?}` add it. Any other cause is part of the message.
///
/// ```
/// # let ctx = gpu_graph::Context::open()?;
/// let mut x = ctx.zeros::<f32>(4)?;
/// let error = x.write(&[1.0, 2.0]).unwrap_err();
/// assert_eq!(error.kind(), gpu_graph::ErrorKind::InvalidArgument);
/// # Ok::<(), gpu_graph::Error>(())
/// ```
#[derive(Clone)]
pub struct Error(Arc<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    graph: Option<String>,
    stage: Option<String>,
    message: String,
    /// The failure that has spread to here, if this is not the first.
    root: Option<Arc<str>>,
    driver_code: Option<i32>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
    /// The source and its own sources, each after a colon. Printing them later could be under a lock.
    source_text: String,
}

/// The class of an [`Error`].
///
/// Each function lists its own kinds under "Errors". Besides those, whatever uses the device or
/// takes memory can fail with [`Driver`](Self::Driver) or [`OutOfMemory`](Self::OutOfMemory), and
/// whatever waits inside a host stage or a callback with [`Deadlock`](Self::Deadlock).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The OpenCL loader is not installed.
    NoLoader,
    /// The loader finds no driver with a device.
    NoDriver,
    /// No device has the id or name that was asked for.
    UnknownDevice,
    /// The driver could not build a program, or built kernels that do not match their calls.
    Build,
    /// A length, size, value or handle is wrong, or a `require` is false.
    InvalidArgument,
    /// The device or the host has too little memory.
    OutOfMemory,
    /// The device lacks a feature, such as an image format.
    Unsupported,
    /// A call to the driver, or a command on the device, failed.
    Driver,
    /// Rust code in a graph or a callback returned an error or panicked.
    Host,
    /// An event that the work waited for failed.
    Event,
    /// The run was cancelled.
    Cancelled,
    /// An earlier failure left a buffer or a stream unusable.
    Poisoned,
    /// The wait could never have ended.
    Deadlock,
    /// The call is not possible while a stream captures, or only then.
    Capture,
    /// Every stream of the pool is in use.
    StreamLimit,
}

impl Error {
    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The graph in which it arose.
    pub fn graph(&self) -> Option<&str> {
        self.0.graph.as_deref()
    }

    /// The stage in which it arose.
    pub fn stage(&self) -> Option<&str> {
        self.0.stage.as_deref()
    }

    /// The driver's own code for the failure that it goes back to, such as -5 for OpenCL's
    /// `CL_OUT_OF_RESOURCES`.
    pub fn driver_code(&self) -> Option<i32> {
        self.0.driver_code
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Arc::new(Details {
            kind,
            graph: None,
            stage: None,
            message,
            root: None,
            driver_code: None,
            source: None,
            source_text: String::new(),
        }))
    }

    #[cold]
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    pub(crate) fn from_user(kind: ErrorKind, cause: Foreign) -> Self {
        let culprit = if kind == ErrorKind::Event { "its trigger" } else { "Rust code" };
        let error = Self::new(kind, format!("{culprit} reported an error"));
        let chain = successors(Some(&*cause as &dyn std::error::Error), |error| error.source());
        let text = chain.map(|error| format!(": {error}")).collect();
        error.edit(|details| (details.source, details.source_text) = (Some(cause.into()), text))
    }

    pub(crate) fn from_driver(kind: ErrorKind, code: i32, message: String) -> Self {
        Self::new(kind, message).edit(|details| details.driver_code = Some(code))
    }

    pub(crate) fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Self::new(ErrorKind::Host, format!("panicked: {text}"))
    }

    /// A new error whose message ends with this one's.
    pub(crate) fn leads_to(&self, kind: ErrorKind, effect: impl fmt::Display) -> Self {
        Self::new(kind, format!("{effect}: {self}")).with_causes_of(self)
    }

    /// The same for a failure that passes from run to run, where only the first is worth quoting.
    pub(crate) fn spreads_to(&self, kind: ErrorKind, effect: impl fmt::Display) -> Self {
        let root = self.0.root.clone().unwrap_or_else(|| self.to_string().into());
        let error = Self::new(kind, format!("{effect}: {root}"));
        error.edit(|details| details.root = Some(root)).with_causes_of(self)
    }

    fn with_causes_of(self, cause: &Self) -> Self {
        let Details { driver_code, source, source_text, .. } = &*cause.0;
        self.edit(|details| {
            details.driver_code = *driver_code;
            details.source.clone_from(source);
            details.source_text.clone_from(source_text);
        })
    }

    /// A copy that holds nothing of the user's, and so can be dropped under a lock. Its message
    /// quotes the source instead.
    pub(crate) fn without_source(&self) -> Self {
        self.clone().edit(|details| {
            let quote = std::mem::take(&mut details.source_text);
            details.message += &quote;
            details.root = details.root.take().map(|root| format!("{root}{quote}").into());
            details.source = None;
        })
    }

    /// Names the graph, unless one is named already or `graph` is empty.
    pub(crate) fn in_graph(self, graph: &str) -> Self {
        let name = (!graph.is_empty()).then(|| graph.into());
        self.edit(|details| details.graph = details.graph.take().or(name))
    }

    /// Names the stage, unless one is named already.
    pub(crate) fn in_stage(self, stage: &str) -> Self {
        self.edit(|details| _ = details.stage.get_or_insert_with(|| stage.into()))
    }

    fn edit(mut self, change: impl FnOnce(&mut Details)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.graph(), self.stage()) {
            (Some(graph), Some(stage)) => write!(f, "graph `{graph}`, stage `{stage}`: ")?,
            (Some(graph), None) => write!(f, "graph `{graph}`: ")?,
            (None, Some(stage)) => write!(f, "{stage}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.0.message)?;
        if f.alternate() { f.write_str(&self.0.source_text) } else { Ok(()) }
    }
}

/// `main` and `unwrap` print this form, so it keeps a build log readable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self:#}", self.kind())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}
