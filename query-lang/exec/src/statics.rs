//! The values of STATIC accumulators, which are committed only if the whole request succeeds.

use std::sync::Arc;

use oncilla_plan::{Plan, Slot, StaticValues};
use oncilla_storage::Value;
use parking_lot::Mutex;

/// The uncommitted STATIC values of one request. A subquery that is called again reads its earlier values.
#[derive(Default)]
pub struct PendingStatics(Mutex<Vec<(StaticValues, Slot, Value)>>);

impl PendingStatics {
    /// Returns the pending value of `slot` in `plan`, or else the committed one.
    pub fn get(&self, plan: &Plan, slot: Slot) -> Option<Value> {
        let entries = self.0.lock();
        let entry =
            entries.iter().find(|(statics, entry_slot, _)| Arc::ptr_eq(statics, &plan.statics) && *entry_slot == slot);
        entry.map(|(.., value)| value.clone()).or_else(|| plan.statics.lock().get(&slot).cloned())
    }

    /// Sets the pending value of `slot` in `plan`.
    pub fn set(&self, plan: &Plan, slot: Slot, value: Value) {
        let mut entries = self.0.lock();
        entries.retain(|(statics, entry_slot, _)| !Arc::ptr_eq(statics, &plan.statics) || *entry_slot != slot);
        entries.push((Arc::clone(&plan.statics), slot, value));
    }

    /// Whether no value is pending.
    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    /// Stores the pending values in their plans, for later requests.
    pub fn commit(self) {
        for (statics, slot, value) in self.0.into_inner() {
            statics.lock().insert(slot, value);
        }
    }
}
