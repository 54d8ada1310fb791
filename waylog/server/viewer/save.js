// Saving the map as a file for another tool.

import { request } from "./api.js";
import { aside, button, h, notify } from "./dom.js";

const FORMATS = [
  ["csv", "CSV", "Spreadsheets"],
  ["geojson", "GeoJSON", "QGIS and GeoPandas, in the map’s metres"],
  ["parquet", "Parquet", "pandas, Polars and DuckDB"],
  ["mcap", "MCAP", "Foxglove and RViz"],
  ["rrd", "Rerun", "The Rerun viewer"],
];

const underway = new Set();

/** A list of formats. Each saves the whole map, at the time that is shown. */
export function saveAs({ at, all }) {
  const choice = ([ending, name, use]) => [button(name, (event) => event.detail < 2 && save(ending, name, { at, all })), aside(use)];
  return h("details", { className: "save" }, h("summary", {}, "Save as…"), h("div", {}, FORMATS.map(choice)));
}

async function save(ending, name, parameters) {
  if (underway.has(ending)) return;
  underway.add(ending);
  const file = `objects.${ending}`;
  notify(`Preparing ${file}…`);
  try {
    const href = URL.createObjectURL(await (await request(file, parameters)).blob());
    h("a", { href, download: file }).click();
    URL.revokeObjectURL(href);
    notify(`${file} is in your downloads.`);
  } catch (error) {
    notify(`The map was not saved as ${name}. `, error.message);
  } finally {
    underway.delete(ending);
  }
}
