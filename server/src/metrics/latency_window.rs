//! The latencies of the last minute, by second, graph and route.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;

use crate::request::Request;
use crate::response::Outcome;
use crate::route::Route;

const WINDOW_SECONDS: u64 = 60;
const MAX_SEGMENTS: u64 = 100;

/// Latencies are accurate to within 1%.
const SIGNIFICANT_DIGITS: u8 = 2;

const NANOSECONDS_PER_MILLISECOND: f64 = 1e6;

pub(crate) struct LatencyWindow {
    start_time: Instant,
    latencies: Mutex<BTreeMap<BucketKey, Latencies>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct BucketKey {
    second: u64,
    graph: Option<String>,
    method: &'static str,
    path: &'static str,
    query: Option<String>,
}

struct Latencies {
    timeout_count: u64,
    /// The durations of the completed requests, in nanoseconds.
    histogram: Histogram<u64>,
}

/// The recent requests of one route. Latencies are in milliseconds.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Latencies")]
#[serde(rename_all = "PascalCase")]
pub(crate) struct LatencySummary {
    completed_requests: u64,
    #[serde(rename = "QPS")]
    queries_per_second: f64,
    timeout_requests: u64,
    average_latency: f64,
    max_latency: f64,
    min_latency: f64,
    latency_percentile: Vec<f64>,
}

impl Default for LatencyWindow {
    fn default() -> Self {
        Self { start_time: Instant::now(), latencies: Mutex::default() }
    }
}

impl Default for Latencies {
    fn default() -> Self {
        Self {
            timeout_count: 0,
            histogram: Histogram::new(SIGNIFICANT_DIGITS).expect("the precision is at most 5 digits"),
        }
    }
}

impl Latencies {
    fn merge(&mut self, other: &Self) {
        self.timeout_count += other.timeout_count;
        self.histogram += &other.histogram;
    }

    /// The summary of a window of `seconds`, with `segment_count` evenly spaced percentiles.
    fn summarize(&self, seconds: u64, segment_count: u64) -> LatencySummary {
        let to_milliseconds = |nanoseconds: u64| nanoseconds as f64 / NANOSECONDS_PER_MILLISECOND;
        let get_percentile = |segment| self.histogram.value_at_quantile(segment as f64 / segment_count as f64);
        LatencySummary {
            completed_requests: self.histogram.len(),
            queries_per_second: self.histogram.len() as f64 / seconds as f64,
            timeout_requests: self.timeout_count,
            average_latency: self.histogram.mean() / NANOSECONDS_PER_MILLISECOND,
            max_latency: to_milliseconds(self.histogram.max()),
            min_latency: to_milliseconds(self.histogram.min()),
            latency_percentile: (1..=segment_count).map(get_percentile).map(to_milliseconds).collect(),
        }
    }
}

impl LatencyWindow {
    /// Ignores failed requests, since their graph and query names are unbounded.
    pub(crate) fn record_request(&self, request: &Request, route: &Route, outcome: Outcome, duration: Duration) {
        if !matches!(outcome, Outcome::Success | Outcome::Timeout) {
            return;
        }
        let second = self.start_time.elapsed().as_secs();
        let graph = request.get_path_parameter("graph").or(request.get_query_parameter("graph"));
        let graph =
            graph.filter(|name| request.database().snapshot().schema().get_graph(name).is_ok()).map(str::to_owned);
        let query = request.get_path_parameter("query").filter(|_| graph.is_some()).map(str::to_owned);
        let key =
            BucketKey { second, graph, method: route.get_method_name(&request.parts.method), path: route.path, query };
        let mut buckets = self.latencies.lock();
        while let Some(oldest_bucket) =
            buckets.first_entry().filter(|oldest_bucket| oldest_bucket.key().second + WINDOW_SECONDS < second)
        {
            oldest_bucket.remove();
        }
        let latencies = buckets.entry(key).or_default();
        if outcome == Outcome::Timeout {
            latencies.timeout_count += 1;
        } else {
            latencies.histogram += duration.as_nanos() as u64;
        }
    }

    /// Summarizes by route the last `seconds` of the requests on `graph` or on no graph.
    pub(crate) fn summarize_by_route(
        &self,
        graph: &str,
        seconds: u64,
        segment_count: u64,
    ) -> BTreeMap<String, LatencySummary> {
        let (seconds, now) = (seconds.clamp(1, WINDOW_SECONDS), self.start_time.elapsed().as_secs());
        let mut latencies_by_route = BTreeMap::<String, Latencies>::new();
        for (key, latencies) in self.latencies.lock().iter() {
            if key.second + seconds >= now && key.graph.as_ref().is_none_or(|request_graph| request_graph == graph) {
                let path = key.path.trim_start_matches("/restpp").replace("{graph}", graph);
                let path = path.replace("{query}", key.query.as_deref().unwrap_or_default());
                latencies_by_route.entry(format!("{} {path}", key.method)).or_default().merge(latencies);
            }
        }
        latencies_by_route
            .into_iter()
            .map(|(route, route_latencies)| {
                (route, route_latencies.summarize(seconds, segment_count.clamp(1, MAX_SEGMENTS)))
            })
            .collect()
    }
}
