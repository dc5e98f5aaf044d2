//! The background thread of a persistent store.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::state::StoreState;
use crate::{Error, ErrorKind, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// The delay after a failed checkpoint.
const RETRY_DELAY: Duration = Duration::from_secs(30);

/// Writes checkpoints when the log is long, and merges deltas when writers are idle. Dropping it joins the thread.
#[derive(Debug)]
pub(crate) struct MaintenanceThread(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl MaintenanceThread {
    pub(crate) fn start(state: Arc<StoreState>, checkpoint_after: u64) -> Result<Self> {
        let (stop_sender, stop_receiver) = mpsc::channel();
        let run_maintenance = move || {
            let Some(persistence) = &state.persistence else { return };
            let (mut delay, mut last_replay_cost) = (Duration::ZERO, persistence.log.get_replay_cost());
            while stop_receiver.recv_timeout(std::mem::replace(&mut delay, POLL_INTERVAL))
                == Err(RecvTimeoutError::Timeout)
            {
                if persistence.needs_checkpoint(checkpoint_after) {
                    if let Err(error) = state.write_checkpoint() {
                        tracing::warn!("A checkpoint failed, so the log keeps growing. {error}");
                        delay = RETRY_DELAY;
                    }
                } else if std::mem::replace(&mut last_replay_cost, persistence.log.get_replay_cost())
                    == last_replay_cost
                {
                    persistence.append_end_marker();
                    state.merge_deltas_if_idle();
                }
            }
        };
        let thread = thread::Builder::new().name("maintenance".into()).spawn(run_maintenance);
        Ok(Self(Some((stop_sender, thread.map_err(|error| Error::new(ErrorKind::Io, error.to_string()))?))))
    }
}

impl Drop for MaintenanceThread {
    fn drop(&mut self) {
        if let Some((stop_sender, thread)) = self.0.take() {
            drop(stop_sender);
            // A panic has already been printed.
            let _ = thread.join();
        }
    }
}
