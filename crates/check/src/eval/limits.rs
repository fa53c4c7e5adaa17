//! Limits that stop the evaluation of a cyclic or very large configuration.

use std::cell::{Cell, OnceCell};

use super::value::Value;

/// Of expressions and references together. Public modules need about 30.
const MAX_DEPTH: usize = 200;
/// For one argument.
const MAX_STEPS: usize = 2_000_000;
/// Of one value: its elements and the bytes of its strings.
pub const MAX_SIZE: usize = 4_000_000;
/// An operation on a value counts as one more step for each this many elements or bytes.
const SIZE_PER_STEP: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EvalError {
    #[error("{0} depends on itself")]
    Cycle(String),
    #[error("expressions and references are nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("an argument takes more than {MAX_STEPS} steps to evaluate")]
    TooManySteps,
    #[error("an expression gives a value of more than {MAX_SIZE} elements and bytes")]
    TooLarge,
}

/// After the first error, every evaluation returns an unknown value at once.
#[derive(Default)]
pub struct Limits {
    depth: Cell<usize>,
    steps: Cell<usize>,
    error: OnceCell<EvalError>,
}

impl Limits {
    /// Runs one step of an evaluation.
    pub fn step(&self, evaluate: impl FnOnce() -> Value) -> Value {
        let depth = self.depth.get();
        let steps = if depth == 0 { 0 } else { self.steps.get() + 1 };
        self.steps.set(steps);
        if let Some(error) = self.error.get() {
            return self.fail(error.clone());
        } else if depth >= MAX_DEPTH {
            return self.fail(EvalError::TooDeep);
        } else if steps > MAX_STEPS {
            return self.fail(EvalError::TooManySteps);
        }
        self.depth.set(depth + 1);
        let value = evaluate();
        self.depth.set(depth);
        if value.size > MAX_SIZE { self.fail(EvalError::TooLarge) } else { value }
    }

    /// Counts the work of an operation that reads all of `value`.
    pub fn count(&self, value: &Value) {
        self.steps.set(self.steps.get() + value.size / SIZE_PER_STEP);
    }

    pub fn fail(&self, error: EvalError) -> Value {
        Value::unknown(self.error.get_or_init(|| error).to_string())
    }

    pub fn error(&self) -> Option<&EvalError> {
        self.error.get()
    }
}
