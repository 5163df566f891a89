/** The coordinator's pages for datasets and cases. */
import "../datasets/datasets.css";
import { enableUpload, showStoredFileNames } from "../datasets/upload";

document.querySelectorAll<HTMLFormElement>("[data-upload]").forEach(enableUpload);
showStoredFileNames();
